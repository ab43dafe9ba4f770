#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace millrace {

/// Decides which waiting task a pool starts next. Without one, a pool is first in, first out.
///
/// The queue orders tickets while the pool keeps the tasks and the bounds, so no queue can lose a
/// task or overfill the pool. A pool with a work queue takes a lock to queue each task, and to
/// start it.
///
/// Thread safety: none needed. The pool calls it under a lock, so it must not call the pool.
class work_queue {
 public:
  struct ticket {
    std::uint64_t sequence;  ///< Unique, and rising in order of arrival.
    int priority;            ///< From task_options.
    std::size_t weight;      ///< From task_options.
  };

  virtual ~work_queue() = default;

  /// If this throws, the task is not accepted and its submitter gets the exception. One with a key
  /// or a delay has been accepted already, and then starts ahead of the queue's tickets.
  virtual void push(const ticket& arrived) = 0;

  /// Removes and returns the ticket to start next. Never called on an empty queue.
  virtual ticket pop() noexcept = 0;

  /// Removes a ticket whose task was dropped or cancelled.
  virtual void erase(const ticket& gone) noexcept = 0;
};

/// Highest priority first, and first in, first out within a priority.
std::unique_ptr<work_queue> make_priority_queue();

}  // namespace millrace
