#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <millrace/detail/task_factory.hpp>
#include <millrace/future.hpp>
#include <millrace/interval.hpp>
#include <millrace/outcomes.hpp>
#include <millrace/periodic.hpp>
#include <millrace/permit.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/pool_stats.hpp>
#include <millrace/task.hpp>

namespace millrace {

namespace detail {
struct pool_access;
}

/// A thread pool that takes on only the work it can handle.
///
/// It has `max_threads + queue_capacity` places, and each unfinished task or permit holds one. A
/// task is any callable, move-only too, that takes nothing or a std::stop_token. A callable that
/// the pool refuses is left untouched. An empty function gets std::invalid_argument. If the pool
/// has no thread and can't create one, the submitter gets std::system_error.
///
/// A task never waits without limit for a place in its own pool. Where it would, post and submit
/// run the new task on the caller's stack, in its key's order and within the rates, or refuse it if
/// they can't. The other calls answer `full`. Two pools whose tasks wait for places in each other
/// can still deadlock.
///
/// Thread safety: every member but the destructor may be called from any thread at any time, the
/// pool's own included. In a forked child, a pool made before the fork throws std::logic_error.
class thread_pool {
  enum class empty_braces {};

 public:
  /// Throws std::invalid_argument, naming the field, for invalid options.
  explicit thread_pool(pool_options options = {});

  /// A pool of a fixed size.
  template <class = void>
  explicit thread_pool(std::size_t threads) : thread_pool(pool_options{.max_threads = threads}) {}

  /// `thread_pool({})` has the default options. Without this, and unless the constructor above were
  /// a template, the braces would mean 0 threads.
  explicit thread_pool(empty_braces /*defaults*/) : thread_pool() {}

  /// Finishes accepted work and joins. Called by one of the pool's own tasks, it does not wait:
  /// the threads finish the work and end by themselves.
  ~thread_pool();

  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;

  /// Runs `work`, and reports what it throws to the error hook. When the pool is full the overflow
  /// policy decides. Throws `rejected` if the task is refused.
  template <detail::runnable F>
  void post(F&& work, const task_options& options = {}) {
    offer(detail::task_factory(detail::post_builder(std::forward<F>(work))), options);
  }

  /// As post, with a future for the result or the exception.
  template <detail::runnable F>
  [[nodiscard]] future<detail::result_of<F>> submit(F&& work, const task_options& options = {}) {
    future<detail::result_of<F>> result;
    offer(detail::task_factory(detail::submit_builder(std::forward<F>(work), result)), options);
    return result;
  }

  /// Posts `work` if a place is free now. Every try_post ignores the overflow policy.
  template <detail::runnable F>
  [[nodiscard]] admission try_post(F&& work, const task_options& options = {}) {
    return try_offer(detail::task_factory(detail::post_builder(std::forward<F>(work))), options);
  }

  /// Posts `work` if a place comes free within `limit`.
  template <detail::runnable F>
  [[nodiscard]] admission try_post(F&& work, interval limit, const task_options& options = {}) {
    return try_offer(detail::task_factory(detail::post_builder(std::forward<F>(work))), options,
                     limit, {});
  }

  /// Posts `work` if a place comes free before `stop` is requested.
  template <detail::runnable F>
  [[nodiscard]] admission try_post(F&& work, const std::stop_token& stop,
                                   const task_options& options = {}) {
    return try_offer(detail::task_factory(detail::post_builder(std::forward<F>(work))), options,
                     interval::forever(), stop);
  }

  /// Takes a place for later. On a full pool it waits under the block and retry policies, and
  /// throws `rejected` under the others, which need a task to act on.
  permit reserve(const task_options& options = {});

  /// These wait as the three forms of try_post do. An empty permit's status says why it is empty.
  permit try_reserve(const task_options& options = {});
  permit try_reserve(interval limit, const task_options& options = {});
  permit try_reserve(const std::stop_token& stop, const task_options& options = {});

  /// Waits for a place without blocking, and calls `on_answer` exactly once: with a place, or with
  /// an empty permit after `stop` or shutdown. The call comes from this thread if the answer is
  /// known at once, and otherwise from a thread that frees a place, stops the request or shuts the
  /// pool down, or from a helper thread. It never comes from inside somebody's post, submit,
  /// reserve or get. Requests that waited get their places one call at a time, in order, so
  /// `on_answer` must not block: spend the permit, or pass it on. Those with one key never overtake
  /// each other. Nothing bounds the number of requests that wait.
  void async_reserve(std::function<void(permit)> on_answer, const std::stop_token& stop = {},
                     const task_options& options = {});

  /// Runs `work` after `period`, or after the delay if there is one, and at that interval from then
  /// on. Runs that fall due while one is unfinished are skipped. It holds one place throughout,
  /// which it gets as reserve does. What a run throws goes to the error hook.
  template <detail::repeatable F>
  periodic every(interval period, F&& work, const task_options& options = {}) {
    detail::require_not_empty(work);
    const auto make = [&work] {
      return std::make_shared<detail::repeating_model<std::decay_t<F>>>(std::in_place,
                                                                        std::forward<F>(work));
    };
    return {core_, period, make, options};
  }

  /// Changes the limits together, or throws std::invalid_argument and changes nothing. Accepted
  /// tasks are never disturbed: a pool that shrinks comes within its new limits as they finish.
  void resize(const pool_limits& limits);

  [[nodiscard]] pool_stats stats() const;
  [[nodiscard]] const std::string& name() const noexcept;

  /// Waits until no task is delayed, queued or running, but for periodic ones that are not due.
  /// Throws std::logic_error on the pool's own threads.
  void wait_idle();

  /// Refuses new work, wakes waiting submitters and lets accepted work finish, at its rate. Tasks
  /// that are not due are discarded. It waits for nothing.
  void shutdown();

  /// As shutdown, but hands back the tasks that have not started, in the order in which they
  /// would have, and requests a stop of those that have.
  std::vector<task> shutdown_now();

  /// True once the pool is shut down and every thread has ended; false if `limit` passes first.
  /// Throws std::logic_error on the pool's own threads.
  bool await_termination(interval limit = interval::forever());

  // A callable of the wrong shape ends up here, for the sake of a short error.
  template <class F, class Error = detail::task_error<F>>
  auto every(interval, F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  void post(F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto submit(F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto try_post(F&&, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto try_post(F&&, interval, const task_options& = {}) = delete;
  template <class F, class Error = detail::task_error<F>>
  auto try_post(F&&, const std::stop_token&, const task_options& = {}) = delete;

 private:
  friend detail::pool_access;

  // Inline, so that for most callers the compiler makes the choice.
  void offer(detail::task_factory factory, const task_options& options) {
    detail::is_scheduled(options) ? offer_scheduled(factory, options)
                                  : offer_plain(factory, {options.weight, options.priority});
  }
  admission try_offer(detail::task_factory factory, const task_options& options) {
    return detail::is_scheduled(options)
               ? try_offer_scheduled(factory, options)
               : try_offer_plain(factory, {options.weight, options.priority});
  }

  void offer_plain(detail::task_factory factory, detail::plain_options options);
  void offer_scheduled(detail::task_factory factory, const task_options& options);
  admission try_offer_plain(detail::task_factory factory, detail::plain_options options);
  admission try_offer_scheduled(detail::task_factory factory, const task_options& options);
  admission try_offer(detail::task_factory factory, const task_options& options, interval limit,
                      const std::stop_token& stop);

  std::shared_ptr<detail::pool_core> core_;
};

/// What the library may do with a pool beyond its public interface.
struct detail::pool_access {
  static const std::shared_ptr<pool_core>& core_of(thread_pool& pool) noexcept {
    return pool.core_;
  }

  /// For a call that the library runs on its caller's stack: waits until the pool's rate allows a
  /// start, and counts one. Throws `rejected` if the pool shuts down first.
  static void await_start(thread_pool& pool);
};

}  // namespace millrace
