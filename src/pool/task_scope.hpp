#pragma once

#include <millrace/detail/task_factory.hpp>

#include "pool/entry.hpp"
#include "port/port.hpp"

namespace millrace::detail {

struct scheduled_task;

/// Records, for as long as it lives, that a task can't end until the calling thread goes on. Scopes
/// nest, and another thread may read them while this one is in the wait graph.
class task_scope {
 public:
  /// Either may be null.
  task_scope(const scheduled_task* record, const future_state* state) noexcept
      : record_(record), state_(state) {
    current() = this;
  }
  /// For a worker, once: whichever task is in `popped`.
  explicit task_scope(entry& popped) noexcept : popped_(&popped) { current() = this; }

  task_scope(const task_scope&) = delete;
  task_scope& operator=(const task_scope&) = delete;
  ~task_scope() { current() = outer_; }

  /// The calling thread's. Null if it has none.
  [[nodiscard]] static const task_scope* innermost() noexcept { return current(); }
  [[nodiscard]] const task_scope* outer() const noexcept { return outer_; }

  /// It may be another pool's, whose lock the caller does not hold.
  [[nodiscard]] const scheduled_task* record() const noexcept { return record_; }
  [[nodiscard]] const future_state* state() const noexcept {
    return popped_ != nullptr ? task_access::state_of(popped_->work) : state_;
  }

 private:
  static const task_scope*& current() noexcept { return port::local<const task_scope*>(); }

  const task_scope* const outer_ = current();
  const scheduled_task* record_ = nullptr;
  const future_state* state_ = nullptr;
  entry* popped_ = nullptr;
};

}  // namespace millrace::detail
