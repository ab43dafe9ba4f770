#pragma once

#include <utility>

namespace millrace::detail {

/// Calls an action when its scope is left, however that happens, unless it is dismissed first.
///
/// The pool cleans up after pthread_exit and pthread_cancel with this. They unwind the stack, and
/// must be neither swallowed by a handler nor stopped by a noexcept.
template <class Action>
class scope_exit {
 public:
  explicit scope_exit(Action action) noexcept : action_(std::move(action)) {}
  scope_exit(const scope_exit&) = delete;
  scope_exit& operator=(const scope_exit&) = delete;
  ~scope_exit() {
    if (!dismissed_) {
      action_();
    }
  }

  void dismiss() noexcept { dismissed_ = true; }

 private:
  Action action_;
  bool dismissed_ = false;
};

}  // namespace millrace::detail
