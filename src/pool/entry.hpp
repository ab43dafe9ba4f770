#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include <millrace/detail/task_factory.hpp>
#include <millrace/task.hpp>

#include "pool/intrusive_list.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// What the pool records about a queued task. For most tiny tasks it is empty.
struct task_metadata {
  std::size_t weight = 0;
  port::time_point accepted{};   ///< Set if the task is sampled or can expire.
  std::uint32_t stands_for = 0;  ///< The tasks that this sample stands for; 0 if it is no sample.
  std::uint8_t sample_rank = 0;  ///< See timings::rank_of.
  bool can_expire = false;

  [[nodiscard]] bool is_timed() const noexcept { return stands_for != 0 || can_expire; }
  [[nodiscard]] bool empty() const noexcept { return weight == 0 && !is_timed(); }
};

/// A task on its way into or out of the queue.
///
/// An entry is a tombstone, and holds no place, if its task could not be built, or if somebody
/// claimed the task through its future.
struct entry {
  task work{};
  task_metadata metadata{};
};

/// A task that has a state, in a form that the run queue can hold without allocating.
struct linked_entry : list_node<linked_entry> {
  /// Moves the task to an empty one.
  void take(task& into) noexcept { task_access::attach_state(into, work.release()); }
  void take(entry& into) noexcept {
    take(into.work);
    into.metadata = metadata;
  }

  bool was_set_aside = false;  ///< For its owner to read without the run queue's lock.
  int priority = 0;
  std::unique_ptr<future_state, future_state::task_releaser> work;
  task_metadata metadata;
};

}  // namespace millrace::detail
