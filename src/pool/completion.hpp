#pragma once

// How a task ends. Whoever has claimed it runs or discards it, and then finishes it.

#include <optional>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"
#include "pool/scope_exit.hpp"

namespace millrace::detail {

/// Nothing for a tombstone, which this empties.
inline std::optional<claimed_task> claim_popped(entry& popped) noexcept {
  future_state* const state = task_access::state_of(popped.work);
  if (state != nullptr ? state->claim_queued() : static_cast<bool>(popped.work)) [[likely]] {
    return claimed_task{popped, state};
  }
  popped.work = {};
  return std::nullopt;
}

/// Runs a continuation here, or on a helper thread if this one is in a call_scope.
[[gnu::noinline]] void resume(pool_core& pool, future_state::continuation next) noexcept;

/// Makes the future ready and calls `release`, as if in one step: who sees the future ready finds
/// the place free, and the reverse. A continuation, though, runs in the task's place.
/// `ended.held.work` is empty by the time of the call.
template <class Release>
void complete(pool_core& pool, claimed_task ended, Release release) noexcept {
  if (ended.state == nullptr) [[likely]] {
    release();
    return;
  }
  const bool holds_reference = task_access::detach_state(ended.held.work);
  if (holds_reference && ended.state->is_unobserved()) {
    ended.state->release_from_task();
    release();
  } else if (const future_state::continuation next = ended.state->begin_settling(); !next.resume) {
    release();
    ended.state->publish(holds_reference);
  } else {
    ended.state->publish(holds_reference);
    resume(pool, next);
    release();
  }
}

/// A submitter who drops tasks to make room, and what it has from them so far. Room that was simply
/// released could go to somebody else, and more tasks would then be dropped for the same submitter.
struct eviction_claim {
  std::size_t weight;
  reservation place{};
};

/// The end of every task that holds a place, but for a worker's success, which calls `complete`
/// itself: counts it, completes it, and offers its place to `heir` or else to those who wait.
[[gnu::noinline]] void finish(pool_core& pool, claimed_task ended, outcome how,
                              eviction_claim* heir = nullptr) noexcept;

/// Finishes a task unrun.
[[gnu::noinline]] void discard(pool_core& pool, claimed_task unrun, discard_reason reason,
                               eviction_claim* heir = nullptr) noexcept;

/// Calls `run`, and then `on_end` with its answer, or with false if the thread ends inside it.
template <class Run, class OnEnd>
void run_to_end(pool_core& pool, claimed_task claimed, Run run, OnEnd on_end) {
  scope_exit on_thread_exit([&] {
    pool.runner.report_thread_exit(claimed);
    on_end(false);
  });
  const bool succeeded = run();
  on_thread_exit.dismiss();
  on_end(succeeded);
}

}  // namespace millrace::detail
