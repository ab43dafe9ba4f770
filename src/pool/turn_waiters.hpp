#pragma once

#include "pool/intrusive_list.hpp"
#include "pool/parker.hpp"
#include "pool/waking_lock.hpp"

namespace millrace::detail {

struct key_state;
struct scheduled_task;

/// Threads that sleep until a task may start on their own stack. One that is woken looks again.
///
/// Thread safety: guarded by the pool's lock.
class turn_waiters {
 public:
  struct sleeper : list_node<sleeper>, parker {
    const key_state* key = nullptr;        ///< Of the task that it waits for, if that has one.
    const scheduled_task* task = nullptr;  ///< Only to compare.
    bool gives_up_if_stuck = false;
  };

  void add(sleeper& added) noexcept { sleepers_.push_back(added); }

  /// Does nothing to one that has been woken.
  void remove(sleeper& removed) noexcept {
    if (removed.is_linked()) {
      sleepers_.erase(removed);
    }
  }

  template <class Predicate>
  void wake_if(waking_lock& lock, Predicate is_concerned) noexcept {
    for (sleeper* next = sleepers_.first(); next != nullptr;) {
      sleeper& each = *next;
      next = each.next();
      if (is_concerned(each)) {
        sleepers_.erase(each);
        each.unpark(lock);
      }
    }
  }

  /// A task of this key, or for null one without a key, has started or gone.
  void wake(waking_lock& lock, const key_state* key) noexcept {
    wake_if(lock, [key](const sleeper& each) { return each.key == key; });
  }

  void wake_all(waking_lock& lock) noexcept {
    wake_if(lock, [](const sleeper& /*each*/) { return true; });
  }

 private:
  intrusive_list<sleeper> sleepers_;
};

}  // namespace millrace::detail
