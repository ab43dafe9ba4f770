#include "consumer/handler_runner.hpp"

#include <new>
#include <stdexcept>

#include "pool/scope_exit.hpp"

namespace millrace::detail::consuming {
namespace {

void record_failure(settlement& result, verdict outcome, const char* reason) {
  result.outcome = outcome;
  try {
    result.reason = reason;
  } catch (const std::bad_alloc&) {
    result.reason = "out of memory";  // Short enough to need none.
  }
}

}  // namespace

handler_runner::handler_runner(any_handler handler) : handler_(std::move(handler)) {
  if (!std::visit([](const auto& call) { return static_cast<bool>(call); }, handler_)) {
    throw std::invalid_argument("millrace: the consumer's handler is empty");
  }
}

std::exception_ptr handler_runner::run(held_message& held) const {
  settlement& result = held.result;
  std::exception_ptr broken;
  const auto* const interruptible = std::get_if<consumer::handler>(&handler_);
  const scope_exit conclude([&] {
    // An interrupted handler may have cut its work short, so what it says counts for nothing.
    if (interruptible != nullptr && interruption_.stop_requested()) {
      result = {.receipt = result.receipt, .outcome = verdict::give_back};
    }
    if (!is_failure(result.outcome)) {
      // Assigning an empty message would keep the body's buffer.
      const message freed = std::move(held.content);
    }
  });
  try {
    if (interruptible != nullptr) {
      (*interruptible)(held.content, interruption_.get_token());
    } else {
      std::get<plain_handler>(handler_)(held.content);
    }
    result.outcome = verdict::acknowledge;
  } catch (const worker_broken&) {
    broken = std::current_exception();
    result.outcome = verdict::give_back;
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

}  // namespace millrace::detail::consuming
