#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <millrace/detail/callable.hpp>
#include <millrace/detail/future_state.hpp>
#include <millrace/future.hpp>
#include <millrace/task.hpp>

namespace millrace::detail {

/// What the library may do with a task beyond its public interface.
struct task_access {
  template <class F>
  static void emplace(task& empty, F&& callable) {
    empty.emplace(std::forward<F>(callable));
  }

  /// Hands the task's reference to `state` over to `empty`.
  static void attach_state(task& empty, future_state* state) noexcept {
    ::new (static_cast<void*>(empty.storage_)) future_state*(state);
    empty.operations_ = &state_operations;
  }

  /// Empties a submitted task, and leaves its reference to the caller. False for an empty task.
  static bool detach_state(task& work) noexcept {
    return std::exchange(work.operations_, nullptr) != nullptr;
  }

  /// The state behind a submitted task; null for any other.
  static future_state* state_of(task& work) noexcept {
    return work.operations_ == &state_operations ? stored_state(work.storage_) : nullptr;
  }

 private:
  static future_state* stored_state(void* stored) noexcept {
    return *std::launder(static_cast<future_state**>(stored));
  }

  static const task::operations state_operations;
};

/// A reference to a function that builds a task. The pool calls it only once it has a use for the
/// task, right where the task will be stored. So a refused callable is never touched.
class task_factory {
 public:
  template <class Build>
  explicit task_factory(const Build& builder) noexcept
      : builder_(std::addressof(builder)),
        call_([](const void* erased, task& empty) -> future_state* {
          return (*static_cast<const Build*>(erased))(empty);
        }) {}

  /// Returns the future_state, if it made one.
  future_state* build_into(task& empty) const { return call_(builder_, empty); }

  [[nodiscard]] task build() const {
    task built;
    build_into(built);
    return built;
  }

 private:
  const void* builder_;
  future_state* (*call_)(const void*, task&);
};

/// The builder for post.
template <class F>
auto post_builder(F&& callable) {
  require_not_empty(callable);
  return [&callable](task& empty) {
    task_access::emplace(empty, std::forward<F>(callable));
    return nullptr;
  };
}

/// The builder for submit, which also fills in `result`.
template <class F>
auto submit_builder(F&& callable, future<result_of<F>>& result) {
  require_not_empty(callable);
  return [&callable, &result](task& empty) {
    auto* state = new task_state<std::decay_t<F>>(std::in_place, std::forward<F>(callable));
    future_access::state_of(result).reset(state);
    task_access::attach_state(empty, state);
    return state;
  };
}

}  // namespace millrace::detail
