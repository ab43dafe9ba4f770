#pragma once

#include <cstddef>
#include <cstdint>

#include "pool/intrusive_list.hpp"
#include "pool/parker.hpp"
#include "pool/task_scope.hpp"
#include "pool/waking_lock.hpp"

namespace millrace::detail {

struct key_state;

/// A thread that waits for a task to end, or for one to have its turn.
struct task_waiter : list_node<task_waiter>, parker {
  const task_scope* const holds = task_scope::innermost();

  const future_state* awaited = nullptr;  ///< Set if it waits for an end, and sleeps on that.
  const key_state* key = nullptr;         ///< Otherwise these two, as far as the task has them.
  const scheduled_task* task = nullptr;
  bool is_submitter = false;  ///< It waits only because the task has no place.
  bool has_deadline = false;

  bool must_give_up = false;  ///< Set as it is woken.
  std::uint64_t last_search = 0;
};

/// The threads that wait for a pool's tasks, and so which of them wait for each other.
///
/// Invariant: there is no cycle that only its own members could break. Each thread looks for one as
/// it joins, and one that is woken leaves, to join and look again.
///
/// Thread safety: guarded by the pool's lock.
class wait_graph {
 public:
  /// False, and it is not added, if it has to give up, since it would wait for itself. Another on
  /// that cycle gives up in its stead if it is better able to: first a submitter, then one that
  /// waits for a turn.
  [[nodiscard]] bool add(waking_lock& lock, task_waiter& added, std::size_t concurrency) noexcept;

  /// Does nothing to one that has been woken.
  void remove(task_waiter& removed) noexcept {
    if (removed.is_linked()) {
      waiters_.erase(removed);
    }
  }

  /// Wakes those who wait for a turn in `key`, or with null for that of a task that has none.
  void wake(waking_lock& lock, const key_state* key) noexcept {
    if (!waiters_.empty()) {
      wake_if(lock, [key](const task_waiter& each) { return each.key == key; });
    }
  }

  void wake_all(waking_lock& lock) noexcept {
    wake_if(lock, [](const task_waiter& /*each*/) { return true; });
  }

 private:
  class search;

  template <class Predicate>
  void wake_if(waking_lock& lock, Predicate is_concerned) noexcept {
    for (task_waiter* next = waiters_.first(); next != nullptr;) {
      task_waiter& each = *next;
      next = each.next();
      if (each.awaited == nullptr && is_concerned(each)) {
        waiters_.erase(each);
        each.unpark(lock);
      }
    }
  }

  intrusive_list<task_waiter> waiters_;
  std::uint64_t searches_ = 0;
};

}  // namespace millrace::detail
