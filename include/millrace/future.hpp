#pragma once

#include <memory>
#include <utility>

#include <millrace/detail/future_state.hpp>
#include <millrace/interval.hpp>
#include <millrace/outcomes.hpp>

namespace millrace {

namespace detail {
struct future_access;
[[noreturn]] void throw_empty_future();
}  // namespace detail

/// The result of a submitted task. It becomes ready however the task ends, and may outlive its
/// pool. Destroying it neither waits for the task nor cancels it.
///
/// When a task calls get or wait for an unstarted task of its own pool, that task runs on the
/// caller's stack once its time and the rates allow, and after the earlier tasks of its key, which
/// may run there too. The call throws std::logic_error past 128 nested tasks, or if the task can't
/// end until the caller does, as a later one of the caller's own key can't. If shutdown_now has
/// handed that task back, the call discards it, so that the pool can terminate.
///
/// Every member but valid throws std::logic_error on a future that is not valid.
///
/// Thread safety: wait, wait_for and cancel may be called at once from several threads. get, and
/// moving, need the future to themselves.
template <class T>
class future {
 public:
  future() noexcept = default;

  /// False for a future that is default-constructed, moved from or spent by get.
  [[nodiscard]] bool valid() const noexcept { return state_ != nullptr; }

  /// Waits, then returns the result or rethrows the task's exception. Throws `discarded` if the
  /// task will never run. The future is spent afterwards.
  T get() {
    wait();
    const auto spent = std::move(state_);
    return spent->take_result();
  }

  void wait() const { state().wait_for(interval::forever()); }

  /// True if the future is ready within `limit`. A limited wait never runs the task itself.
  [[nodiscard]] bool wait_for(interval limit) const { return state().wait_for(limit); }

  /// True if the task had not started: it never will, and its place is free again. Otherwise asks
  /// it to stop through its stop token, and the future still gets whatever the task ends with.
  bool cancel() { return state().cancel(); }

 private:
  friend detail::future_access;

  detail::future_state& state() const {
    if (!state_) {
      detail::throw_empty_future();
    }
    return *state_;
  }

  std::unique_ptr<detail::result_state<T>, detail::future_state::future_releaser> state_;
};

struct detail::future_access {
  template <class T>
  static auto& state_of(future<T>& result) noexcept {
    return result.state_;
  }
};

}  // namespace millrace
