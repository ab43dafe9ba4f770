#include "pool/shutdown.hpp"

#include <memory>
#include <tuple>
#include <utility>

#include "pool/completion.hpp"

namespace millrace::detail {
namespace {

// A posted task goes back as it came, without the state that it got for the scheduler's sake. A
// periodic one does not, since it could then be run after its handle is gone.
void hand_back_posted(pool_core& pool, claimed_task claimed, std::vector<task>& into) noexcept {
  if (claimed.record()->series) {
    discard(pool, claimed, discard_reason::cancelled);
    return;
  }
  into.push_back(std::move(*claimed.state->posted_task()));
  claimed.state->discard(discard_reason::handed_back);
  finish(pool, claimed, outcome::handed_back);
}

// `into` has room. It passes over a tombstone.
void hand_back(pool_core& pool, entry unstarted, std::vector<task>& into) noexcept {
  future_state* const state = task_access::state_of(unstarted.work);
  if (state != nullptr && state->posted_task() != nullptr) {
    if (const auto claimed = claim_popped(unstarted)) {
      hand_back_posted(pool, *claimed, into);
    }
    return;
  }
  if (state != nullptr ? !state->withdraw(discard_reason::handed_back) : !unstarted.work) {
    return;
  }
  if (const std::unique_ptr<scheduled_task> record(state != nullptr ? state->record() : nullptr);
      record) {
    std::ignore = unschedule(pool, *record, successor::any_worker);
  }
  into.push_back(std::move(unstarted.work));
  pool.counters.count(outcome::handed_back);
  pool.places.release(unstarted.metadata.weight);
}

}  // namespace

void discard_not_due(pool_core& pool) noexcept {
  const auto claim_next = [&] {
    const pool_lock lock(pool);
    return pool.scheduled.claim_delayed();
  };
  while (future_state* const claimed = claim_next()) {
    discard(pool, *claimed,
            claimed->record()->series ? discard_reason::cancelled : discard_reason::not_due);
  }
}

std::vector<task> hand_back_unstarted(pool_core& pool) {
  std::vector<task> unstarted;
  pool_lock lock(pool);
  while (pool.scheduled.arriving() != 0) {
    lock.unlock();
    port::yield();
    lock.lock();
  }
  unstarted.reserve(pool.unfinished());  // Now, since a failure later would lose a task.
  pool.scheduled.stop();
  lock.unlock();

  while (!pool.queue.empty()) {
    if (entry next; pool.queue.try_pop_past_gate(next)) {
      hand_back(pool, std::move(next), unstarted);
    } else {
      port::yield();  // It is still being built.
    }
  }
  for (;;) {
    entry next;
    if (const pool_lock again(pool); !pool.scheduled.take_waiting(next)) {
      return unstarted;
    }
    hand_back(pool, std::move(next), unstarted);
  }
}

}  // namespace millrace::detail
