#include "pool/completion.hpp"

#include <memory>
#include <new>
#include <utility>

#include "pool/task_scope.hpp"

namespace millrace::detail {
namespace {

class continuation_callback final : public callback {
 public:
  explicit continuation_callback(future_state::continuation next) noexcept : next_(next) {}
  void run() noexcept override {
    const port::cancellation_guard guard;
    next_();
  }

 private:
  future_state::continuation next_;
};

outcome outcome_of(discard_reason reason) noexcept {
  switch (reason) {
    case discard_reason::cancelled:
      return outcome::cancelled;
    case discard_reason::dropped:
    case discard_reason::not_due:
      return outcome::dropped;
    case discard_reason::expired:
      return outcome::expired;
    case discard_reason::handed_back:
      break;
  }
  return outcome::handed_back;
}

}  // namespace

void resume(pool_core& pool, future_state::continuation next) noexcept {
  std::unique_ptr<callback> deferred(
      call_scope::any() ? new (std::nothrow) continuation_callback(next) : nullptr);
  if (!deferred) {
    continuation_callback(next).run();
    return;
  }
  pool_lock lock(pool);
  pool.schedule(lock, pool.continuations, callback_queue(std::move(deferred)));
}

// Waiters are served only once the future is ready, since a callback may look at it.
void finish(pool_core& pool, claimed_task ended, outcome how, eviction_claim* heir) noexcept {
  pool.counters.count(how);
  const auto release = [&] {
    if (heir == nullptr) {
      pool.places.release(ended.held.metadata.weight);
    } else {
      const pool_lock lock(pool);  // Or stats could see the place held twice.
      pool.places.transfer(ended.held.metadata.weight, heir->place, heir->weight);
    }
  };
  if (ended.record() != nullptr) {
    complete_scheduled(pool, ended, successor::any_worker, release);
  } else {
    complete(pool, ended, release);
  }
  pool_lock lock(pool);
  pool.task_waiters.wake(lock, nullptr);
  pool.serve_waiters(lock);
}

void discard(pool_core& pool, claimed_task unrun, discard_reason reason,
             eviction_claim* heir) noexcept {
  // The callable's destructor, the hook and a continuation run in the task's place, so, like a
  // worker, this thread must not wait for that place.
  const current_pool scope(&pool);
  {
    const task_scope holding(unrun.record(), unrun.state);
    pool.runner.discard(unrun, reason);
  }
  finish(pool, unrun, outcome_of(reason), heir);
}

}  // namespace millrace::detail
