#pragma once

#include "pool/scheduled_task.hpp"
#include "pool/thread_scope.hpp"

namespace millrace::detail {

class pool_core;

/// Records, for as long as it lives, that the calling thread runs or discards a scheduled task.
class task_scope {
 public:
  /// It records nothing for a null `task`.
  task_scope(pool_core& pool, const scheduled_task* task) noexcept : pool_(pool), task_(task) {}

  /// Calls `visit(pool_core&, const scheduled_task&)` for each that the calling thread has of
  /// `pool`.
  template <class Visit>
  static void for_each_of(const pool_core* pool, Visit visit) {
    scope::for_each([&](const void* object) {
      const auto& each = *static_cast<const task_scope*>(object);
      if (&each.pool_ == pool && each.task_ != nullptr) {
        visit(each.pool_, *each.task_);
      }
    });
  }

 private:
  using scope = thread_scope<task_scope>;

  pool_core& pool_;
  const scheduled_task* task_;
  const scope scope_{this};
};

}  // namespace millrace::detail
