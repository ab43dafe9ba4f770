#include "consumer/handler_runner.hpp"

#include <new>
#include <stdexcept>
#include <utility>

#include "consumer/deferral.hpp"
#include "pool/scope_exit.hpp"

namespace millrace::detail {

void throw_invalid_future() {
  throw std::logic_error(
      "the handler returned a future that is not valid: empty, moved from or spent");
}

namespace consuming {
namespace {

void record_failure(settlement& result, verdict outcome, const char* reason) {
  result.outcome = outcome;
  try {
    result.reason = reason;
  } catch (const std::bad_alloc&) {
    result.reason = "out of memory";  // Short enough to need none.
  }
}

void conclude(held_message& held) noexcept {
  // An interrupted handler may have cut its work short, so what it says counts for nothing.
  if (held.stop.stop_requested()) {
    annul(held.result);
    held.busy_for = {};
  }
  if (!is_reported(held.result)) {
    // Assigning an empty message would keep the body's buffer.
    const message freed = std::move(held.content);
  }
}

template <class Step>
std::exception_ptr judge(held_message& held, Step step) {
  settlement& result = held.result;
  std::exception_ptr broken;
  const scope_exit unless_pending([&] {
    if (!held.pending.state) {
      conclude(held);
    }
  });
  try {
    step();
    result.outcome = verdict::acknowledge;
  } catch (const worker_broken&) {
    broken = std::current_exception();
    result.outcome = verdict::give_back;
  } catch (const retry_after& busy) {
    record_failure(result, verdict::give_back, busy.what());
    result.deferred = true;
    result.delay = held.busy_for = deferral_of(busy.delay().length());
  } catch (const give_up& error) {
    record_failure(result, verdict::dead_letter, error.what());
  } catch (const std::exception& error) {
    record_failure(result, verdict::retry, error.what());
  } catch (...) {
    if (!std::current_exception()) {
      record_failure(result, verdict::retry,
                     "the handler's thread was ended by pthread_exit or pthread_cancel");
      throw;
    }
    record_failure(result, verdict::retry,
                   "the handler threw something that is not a std::exception");
  }
  return broken;
}

}  // namespace

handler_runner::handler_runner(any_handler handler, std::function<void()> on_thread_exit,
                               feedback* pool_feedback)
    : handler_(std::move(handler)),
      on_thread_exit_(std::move(on_thread_exit)),
      pool_feedback_(pool_feedback),
      takes_token_(returns_futures() ? std::get<future_handler>(handler_).takes_token()
                                     : std::holds_alternative<consumer::handler>(handler_)) {
  if (!std::visit([](const auto& call) { return static_cast<bool>(call); }, handler_)) {
    throw std::invalid_argument("millrace: the consumer's handler is empty");
  }
}

std::exception_ptr handler_runner::run(held_message& held) const {
  scope_exit if_unwound([this] { on_thread_exit_(); });
  std::exception_ptr broken = judge(held, [&] {
    if (const auto* const plain = std::get_if<plain_handler>(&handler_)) {
      (*plain)(held.content);
    } else if (const auto* const interruptible = std::get_if<consumer::handler>(&handler_)) {
      (*interruptible)(held.content, held.stop.get_token());
    } else {
      held.pending = std::get<future_handler>(handler_)(held.content, held.stop.get_token());
    }
  });
  if_unwound.dismiss();
  return broken;
}

std::exception_ptr handler_runner::resume(held_message& held) {
  return judge(held, [&] {
    const awaited ready = std::move(held.pending);
    held.pending = ready.take(*ready.state);
  });
}

}  // namespace consuming
}  // namespace millrace::detail
