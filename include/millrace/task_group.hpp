#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <millrace/thread_pool.hpp>

namespace millrace {

namespace detail {
class group_state;
}

/// Some of a pool's tasks, to be waited for or cancelled together while the rest go on.
///
/// Its tasks hold places like any others, and may post to it. When a task of the pool waits for a
/// group, the group's unstarted tasks run on its stack, as under future::get, so even a pool of one
/// thread can't deadlock. A group may outlive its pool.
///
/// Thread safety: every member but the destructor may be called from any thread at any time.
class task_group {
 public:
  explicit task_group(thread_pool& pool);

  /// Waits for the tasks, unless one of them is the caller. During unwinding it cancels them first.
  /// An exception that no wait has thrown goes to the pool's error hook.
  ~task_group();

  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;

  /// As thread_pool::post, but what the task throws is kept for wait.
  template <detail::runnable F>
  void post(F&& work, const task_options& options = {}) {
    offer(detail::task_factory(detail::post_builder(std::forward<F>(work))), stoppable<F>, options);
  }

  /// As thread_pool::try_post. In a cancelled group the answer is `cancelled`.
  template <detail::runnable F>
  [[nodiscard]] admission try_post(F&& work, const task_options& options = {}) {
    return try_offer(detail::task_factory(detail::post_builder(std::forward<F>(work))),
                     stoppable<F>, options, std::nullopt);
  }

  template <detail::runnable F>
  [[nodiscard]] admission try_post(F&& work, interval limit, const task_options& options = {}) {
    return try_offer(detail::task_factory(detail::post_builder(std::forward<F>(work))),
                     stoppable<F>, options, limit);
  }

  /// Waits until all its tasks have ended, then rethrows the first exception of any. Failing that,
  /// it throws `discarded` if one was dropped, expired or was cut off by a shutdown. Either way
  /// the group is then as new. A task that shutdown_now has handed back ends when it is run or
  /// destroyed. Throws std::logic_error in one of the group's own tasks.
  void wait();

  /// As wait, but false if `limit` passes first. A limited wait never runs a task itself.
  [[nodiscard]] bool wait_for(interval limit);

  /// Cancels the tasks that have not started, and asks the others to stop. It does not wait. What
  /// is posted from now until a wait ends is cancelled too.
  void cancel();

  // A callable of the wrong shape ends up here, for the sake of a short error.
  template <class F, class Error = detail::task_error<F>>
  void post(F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto try_post(F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto try_post(F&&, interval, const task_options& = {}) = delete;

 private:
  template <class F>
  static constexpr bool stoppable = detail::takes_token<std::decay_t<F>>;

  void offer(detail::task_factory work, bool takes_token, const task_options& options);
  admission try_offer(detail::task_factory work, bool takes_token, const task_options& options,
                      std::optional<interval> limit);

  std::shared_ptr<detail::pool_core> pool_;
  std::shared_ptr<detail::group_state> group_;
  int exceptions_at_birth_ = std::uncaught_exceptions();
};

}  // namespace millrace
