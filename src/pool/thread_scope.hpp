#pragma once

#include "port/port.hpp"

namespace millrace::detail {

/// Records, for as long as it lives, that the calling thread has a `Role` towards some object.
/// Scopes nest, so a thread can have one role towards several pools at once.
template <class Role>
class thread_scope {
 public:
  explicit thread_scope(const void* object) noexcept : object_(object), outer_(innermost()) {
    innermost() = this;
  }
  thread_scope(const thread_scope&) = delete;
  thread_scope& operator=(const thread_scope&) = delete;
  ~thread_scope() { innermost() = outer_; }

  /// Whether the calling thread has the role towards anything.
  [[nodiscard]] static bool any() noexcept { return innermost() != nullptr; }

  [[nodiscard]] static bool contains(const void* object) noexcept {
    const thread_scope* scope = innermost();
    while (scope != nullptr && scope->object_ != object) {
      scope = scope->outer_;
    }
    return scope != nullptr;
  }

 private:
  static const thread_scope*& innermost() noexcept { return port::local<const thread_scope*>(); }

  const void* object_;
  const thread_scope* outer_;
};

/// The thread is one of the pool's, or holds one of its places or keys while it discards or runs a
/// task. It must not wait without limit for that pool, which may be waiting for it.
using current_pool = thread_scope<struct current_pool_role>;

/// The thread is the strand's runner.
using strand_runner = thread_scope<struct strand_runner_role>;

/// The thread is in the middle of a call, such as post or get, whose caller may hold locks and
/// expects to get its thread back. Nobody else's callback may run on it.
using call_scope = thread_scope<struct call_role>;

}  // namespace millrace::detail
