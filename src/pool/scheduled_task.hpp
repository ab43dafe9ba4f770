#pragma once

#include <cstdint>
#include <memory>

#include <millrace/detail/block_cache.hpp>
#include <millrace/detail/future_state.hpp>

#include "pool/entry.hpp"
#include "pool/intrusive_list.hpp"
#include "pool/timer_queue.hpp"
#include "port/port.hpp"

namespace millrace::detail {

struct key_state;
struct periodic_state;

/// The scheduler's record of a task that has a key or a delay. As a list_node, it is in its key's
/// order.
///
/// Every such task has a future_state, even if it was posted, so that it is claimed as any other
/// is. Whoever claims it owns this record, and must have the scheduler remove it.
///
/// Thread safety: guarded by the pool's lock. `state`, `key` and `series` never change.
struct scheduled_task : block_allocated, list_node<scheduled_task>, timer_node {
  enum class stages : std::uint8_t {
    delayed,
    behind_key,
    awaiting_rate,  ///< First in its key, whose rate is spent.
    queued,         ///< In the run queue, or taken from it with no start recorded.
    started,
    in_caller,  ///< It has no place and no state. Its submitter waits, to run it in its turn.
  };

  /// Its place among the tasks that are due, by age.
  struct age_node : list_node<age_node> {
    explicit age_node(scheduled_task& of) noexcept : owner(of) {}

    std::uint32_t arrival = 0;  ///< run_queue::arrivals, as it became due.
    scheduled_task& owner;
  };

  /// Whether it has a place but no ticket for the run queue.
  [[nodiscard]] bool is_waiting() const noexcept {
    return stage == stages::delayed || stage == stages::behind_key ||
           stage == stages::awaiting_rate;
  }

  stages stage = stages::in_caller;
  std::unique_ptr<future_state, future_state::scheduler_releaser> state;
  key_state* key = nullptr;
  std::shared_ptr<periodic_state> series;  ///< If it is a run of a periodic task.
  port::time_point due;                    ///< If it has a delay.
  age_node age{*this};
  linked_entry held;  ///< Has the task until the run queue takes it.
};

}  // namespace millrace::detail
