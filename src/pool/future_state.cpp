#include <optional>
#include <stdexcept>
#include <utility>

#include <millrace/detail/future_state.hpp>
#include <millrace/detail/task_factory.hpp>
#include <millrace/detail/thread_exit.hpp>

#include "pool/completion.hpp"
#include "pool/nesting.hpp"
#include "pool/spinner.hpp"
#include "pool/turns.hpp"

namespace millrace::detail {
namespace {

struct future_spinner : spinner {};

bool is_stopping(pool_core& pool) {
  const pool_lock lock(pool);
  return pool.life.state() == pool_state::stopping;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is constant.
constinit const task::operations task_access::state_operations{
    .consume =
        [](void* stored, const std::stop_token& stop) {
          future_state* const state = stored_state(stored);
          const scope_exit release([state] { state->release_from_task(); });
          state->run_loose(stop);
        },
    .relocate = nullptr,
    .destroy = [](void* stored) noexcept { stored_state(stored)->release_from_task(); },
};

future_state::future_state(traits kind)
    : word_(held_by_task | (kind.has_future ? held_by_future : 0) | loose),
      forks_at_birth_(port::fork_count()),
      stop_(kind.takes_token ? std::stop_source() : std::stop_source(std::nostopstate)) {}

bool future_state::is_claimed() const noexcept {
  return current_phase() >= claimed;
}

bool future_state::is_unobserved() const noexcept {
  return (word_.load(std::memory_order_acquire) & observers) == 0;
}

bool future_state::is_queued_in(const pool_core& pool) const noexcept {
  return current_phase() == queued && pool_.load(std::memory_order_relaxed) == &pool;
}

bool future_state::advance(phase from, std::uint32_t to) noexcept {
  std::uint32_t seen = word_.load(std::memory_order_acquire);
  while ((seen & phase_mask) == from) {
    const std::uint32_t next = (seen & ~phase_mask) | to;
    if ((seen & (observers | held_by_scheduler)) == 0) {
      word_.store(next, std::memory_order_relaxed);
      return true;
    }
    if (word_.compare_exchange_weak(seen, next, std::memory_order_acq_rel)) {
      return true;
    }
  }
  return false;
}

// The last holder needs no locked instruction: nobody can add another.
void future_state::release(std::uint32_t holder) noexcept {
  if ((word_.load(std::memory_order_acquire) & holders) == holder ||
      (word_.fetch_sub(holder, std::memory_order_acq_rel) & holders) == holder) {
    delete this;
  }
}

void future_state::require_same_process() const {
  if (forks_at_birth_ != port::fork_count()) {
    throw std::logic_error(
        "millrace: this future's task belongs to the parent of this forked process");
  }
}

bool future_state::run_or_await(interval limit) {
  require_same_process();
  if (limit != interval::forever()) {
    return await_ready(limit);
  }
  run_if_own_child();
  std::optional<awaiting_scope> awaiting;
  if (pool_core* const own = pool_.load(std::memory_order_relaxed);
      current_pool::contains(own) && !is_ready()) {
    awaiting.emplace(*own, *this);
  }
  return await_ready(limit);
}

// A worker that blocked for a task still in its own pool's queue could be the one to run it.
void future_state::run_if_own_child() {
  nested_frame::run_if_deferred(*this);
  pool_core* const own = pool_.load(std::memory_order_relaxed);
  if (!current_pool::contains(own)) {
    return;
  }
  if (current_phase() == queued && (record() != nullptr || own->queue.is_gated())) {
    run_child_in_turn(*own, *this);
  } else if (current_phase() == queued) {
    nested_frame::require_depth();
    if (claim_queued()) {
      nested_frame::run_child(*pool_.load(std::memory_order_relaxed), *this);
      return;
    }
  }
  // It was handed back, and whoever holds it may be waiting for this worker to end.
  if (current_phase() == loose && is_stopping(*own)) {
    discard_if_loose(discard_reason::handed_back);
  }
}

bool future_state::await_ready(interval limit) noexcept {
  const port::time_point deadline =
      limit == interval::forever() ? port::never : limit.after(port::now());
  const auto poll = [this] {
    return current_phase() == ready ? poll_result::done : poll_result::nothing;
  };
  spinner& spin = port::local<future_spinner>();
  if (limit != interval{} && spin.should_spin() && spin.spin({.deadline = deadline}, poll)) {
    return true;
  }
  for (std::uint32_t seen = word_.load(std::memory_order_acquire); (seen & phase_mask) != ready;
       seen = word_.load(std::memory_order_acquire)) {
    const port::time_point until = (seen & phase_mask) == settling ? port::never : deadline;
    if (until != port::never && port::now() >= until) {
      return false;
    }
    if (word_.compare_exchange_strong(seen, seen | has_sleeper, std::memory_order_relaxed)) {
      port::park(word_, seen | has_sleeper, until);
    }
  }
  return true;
}

bool future_state::cancel() {
  if (current_phase() == ready) {
    return false;
  }
  require_same_process();
  while (!is_claimed()) {
    if (claim_queued()) {
      // Releasing the place may let the pool's destructor finish.
      const auto pool = pool_.load(std::memory_order_relaxed)->shared_from_this();
      detail::discard(*pool, *this, discard_reason::cancelled);
      return true;
    }
    if (discard_if_loose(discard_reason::cancelled)) {
      return true;
    }
  }
  request_stop();
  return false;
}

void future_state::rethrow() {
  if (discarded_) {
    throw discarded(*discarded_);
  }
  std::rethrow_exception(std::exchange(error_, nullptr));  // So that it dies on this thread.
}

bool future_state::continue_with(continuation next) noexcept {
  continuation_ = next;
  std::uint32_t seen = word_.load(std::memory_order_acquire);
  while ((seen & phase_mask) < settling) {
    if (word_.compare_exchange_weak(seen, seen | has_continuation, std::memory_order_acq_rel)) {
      return true;
    }
  }
  return !await_ready(interval::forever());
}

void future_state::record_place(pool_core& pool, std::size_t weight,
                                port::time_point expiry) noexcept {
  pool_.store(&pool, std::memory_order_relaxed);
  weight_ = weight;
  expiry_ = expiry;
  if_never_run_ = discard_reason::dropped;
}

void future_state::mark_new_as_queued(pool_core& pool, std::size_t weight,
                                      port::time_point expiry) noexcept {
  record_place(pool, weight, expiry);
  word_.store(held_by_task | held_by_future | queued,
              std::memory_order_relaxed);  // Publishing the task releases it.
}

bool future_state::mark_queued(pool_core& pool, std::size_t weight,
                               port::time_point expiry) noexcept {
  record_place(pool, weight, expiry);
  return advance(loose, queued);
}

bool future_state::mark_scheduled(pool_core& pool, std::size_t weight, port::time_point expiry,
                                  scheduled_task& record) noexcept {
  record_place(pool, weight, expiry);
  record_.store(&record, std::memory_order_release);
  const bool is_queued = advance(loose, queued | held_by_scheduler);
  if (!is_queued) {
    forget_record();
  }
  return is_queued;
}

bool future_state::withdraw(discard_reason if_never_run) noexcept {
  if_never_run_ = if_never_run;  // Read only by whoever holds the task, as the caller does.
  return advance(queued, loose);
}

bool future_state::execute(const std::stop_token& pool_stop) {
  try {
    if (stop_.stop_possible()) {
      const std::stop_callback forward(pool_stop, [own = stop_]() mutable { own.request_stop(); });
      invoke(stop_.get_token());
    } else {
      invoke(pool_stop);
    }
  } catch (...) {
    error_ = caught_exception();
  }
  if (error_) {
    on_error(error_);
  }
  destroy_callable();
  return !error_;
}

void future_state::fail(std::exception_ptr error) noexcept {
  error_ = std::move(error);
  on_error(error_);
  destroy_callable();
}

void future_state::discard(discard_reason reason) noexcept {
  discarded_ = reason;
  destroy_callable();
}

future_state::continuation future_state::begin_settling() noexcept {
  const std::uint32_t before = word_.fetch_add(settling - claimed, std::memory_order_acq_rel);
  return (before & has_continuation) != 0 ? continuation_ : continuation{};
}

void future_state::publish(bool releases_task) noexcept {
  const auto* const word = &word_;
  const std::uint32_t released = releases_task ? held_by_task : 0;
  const std::uint32_t before =
      word_.fetch_add(ready - settling - released, std::memory_order_acq_rel);
  if ((before & has_sleeper) != 0) {
    port::unpark(word);
  }
  if ((before & holders) == released) {
    delete this;
  }
}

void future_state::settle_loose() noexcept {
  const continuation next = begin_settling();
  publish(false);
  if (next.resume != nullptr) {
    const port::cancellation_guard guard;
    next();
  }
}

bool future_state::discard_if_loose(discard_reason reason) noexcept {
  if (!claim_loose()) {
    return false;
  }
  discard(reason);
  settle_loose();
  return true;
}

void future_state::run_loose(const std::stop_token& stop) {
  if (claim_loose()) {
    const scope_exit settle([this] { settle_loose(); });
    scope_exit on_thread_exit([this] { fail(thread_exit_error()); });
    execute(stop);
    on_thread_exit.dismiss();
  }
}

void future_state::release_from_task() noexcept {
  discard_if_loose(if_never_run_);
  release(held_by_task);
}

}  // namespace millrace::detail
