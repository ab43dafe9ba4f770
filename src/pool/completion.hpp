#pragma once

// How a task ends. Whoever has claimed it runs or discards it, and then finishes it.

#include <memory>
#include <optional>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"
#include "pool/scheduling.hpp"
#include "pool/scope_exit.hpp"

namespace millrace::detail {

/// Nothing for a tombstone. It destroys nothing, so it may be called under the pool's lock.
inline std::optional<claimed_task> try_claim_popped(entry& popped) noexcept {
  future_state* const state = task_access::state_of(popped.work);
  if (state != nullptr ? state->claim_queued() : static_cast<bool>(popped.work)) [[likely]] {
    return claimed_task{popped, state};
  }
  return std::nullopt;
}

/// Nothing for a tombstone, which this empties.
inline std::optional<claimed_task> claim_popped(entry& popped) noexcept {
  const std::optional<claimed_task> claimed = try_claim_popped(popped);
  if (!claimed) [[unlikely]] {
    popped.work = {};
  }
  return claimed;
}

/// Runs a continuation here, or on a helper thread if this one is in a call_scope.
[[gnu::noinline]] void resume(pool_core& pool, future_state::continuation next) noexcept;

/// The second half of `complete`, for a state that is settling.
template <class Release>
void publish_settled(pool_core& pool, future_state& state, future_state::continuation next,
                     bool holds_reference, Release release) noexcept {
  if (next.resume == nullptr) {
    release();
    state.publish(holds_reference);
  } else {
    state.publish(holds_reference);
    resume(pool, next);
    release();
  }
}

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
  } else {
    publish_settled(pool, *ended.state, ended.state->begin_settling(), holds_reference, release);
  }
}

/// The same for a task that the scheduler has. Its key goes on as its future settles, so the
/// futures of one key become ready in order, and a continuation does not hold the key up.
template <class Release>
void complete_scheduled(pool_core& pool, claimed_task ended, successor next,
                        Release release) noexcept {
  future_state& state = *ended.state;
  std::unique_ptr<scheduled_task> record(state.record());
  const bool holds_reference = task_access::detach_state(ended.held.work);
  const bool is_observed = !holds_reference || !state.is_unobserved();
  const auto continuation = is_observed ? state.begin_settling() : future_state::continuation{};
  const bool keeps_place =
      unschedule(pool, *record, continuation.resume != nullptr ? successor::any_worker : next);
  const auto release_unless_kept = [&] {
    if (!keeps_place) {
      release();
    }
  };
  if (is_observed) {
    if (holds_reference) {
      record.reset();  // So that the result dies with its future, if that is the last to go.
    }
    publish_settled(pool, state, continuation, holds_reference, release_unless_kept);
  } else {
    delete record->state.release();  // Both of its references were this thread's.
    record.reset();
    release_unless_kept();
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

/// The same for a task that the caller has claimed through its state, and not from the queue.
inline void discard(pool_core& pool, future_state& unrun, discard_reason reason,
                    eviction_claim* heir = nullptr) noexcept {
  entry held{.metadata = {.weight = unrun.weight()}};
  discard(pool, {held, &unrun}, reason, heir);
}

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
