#pragma once

#include <memory>
#include <utility>

#include <millrace/future.hpp>

namespace millrace::detail {

/// Has `next` called when `result` becomes ready. False, with no call, if it is ready already.
template <class T>
[[nodiscard]] bool continue_with(future<T>& result, future_state::continuation next) {
  return !result.wait_for({}) && future_access::state_of(result)->continue_with(next);
}

/// Calls `callback` once, here or on the thread that makes `result` ready. It must not throw.
template <class T, class Callback>
void when_ready(future<T>& result, Callback callback) {
  const auto call = [](void* stored) noexcept {
    (*std::unique_ptr<Callback>(static_cast<Callback*>(stored)))();
  };
  if (result.wait_for({})) {  // Throws for an invalid future, before anything is allocated.
    callback();
    return;
  }
  auto* const stored = new Callback(std::move(callback));
  if (!continue_with(result, {call, stored})) {
    call(stored);
  }
}

}  // namespace millrace::detail
