#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <stop_token>
#include <utility>

#include <millrace/detail/future_state.hpp>
#include <millrace/detail/thread_exit.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/pool_stats.hpp>

#include "pool/entry.hpp"
#include "pool/feedback.hpp"
#include "pool/timings.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// A task that somebody has the sole right to run or discard, and the duty to finish.
struct claimed_task {
  entry& held;          ///< Its task is empty if it was claimed through its future.
  future_state* state;  ///< Null if it has no future.

  /// Null if it has neither key nor delay.
  [[nodiscard]] scheduled_task* record() const noexcept {
    return state != nullptr ? state->record() : nullptr;
  }
};

/// Runs one task at a time on the calling thread, with its hooks, its timing and its errors.
///
/// Invariant: what a task or a hook throws goes to a future or to on_error. Only the end of the
/// thread itself, by pthread_exit or pthread_cancel, unwinds through `run`.
///
/// Thread safety: safe.
class task_runner {
 public:
  /// `options` must outlive this.
  explicit task_runner(const pool_options& options);

  /// False if `describe` would have no time to record.
  [[nodiscard]] bool is_timed(std::uint32_t serial) const noexcept {
    return tasks_expire_ || timings_.sample(serial) != 0;
  }

  /// What to record about a task that is accepted now. `serial` chooses the tasks to time.
  [[nodiscard]] task_metadata describe(std::uint32_t serial, std::size_t weight) const noexcept {
    task_metadata metadata{
        .weight = weight, .stands_for = timings_.sample(serial), .can_expire = tasks_expire_};
    if (metadata.is_timed()) [[unlikely]] {
      metadata.accepted = port::now();
      metadata.sample_rank = timings::rank_of(serial);
    }
    return metadata;
  }

  [[nodiscard]] port::time_point expiry_of(const task_metadata& metadata) const noexcept {
    return metadata.can_expire ? options_.max_queue_wait.after(metadata.accepted) : port::never;
  }

  /// Runs the task and destroys its callable. False if it threw.
  bool run(claimed_task claimed) {
    if (has_task_hooks_) [[unlikely]] {
      return run_between_hooks(claimed);
    }
    return invoke(claimed);
  }
  /// The same for a worker, whose failures are feedback on the pool's size.
  bool run_untimed(claimed_task claimed) {
    if (run(claimed)) [[likely]] {
      return true;
    }
    feedback_.record_failure({});
    return false;
  }
  /// The same, and times the task if it is a sample.
  bool run_timed(claimed_task claimed);

  /// Destroys the callable unrun, and tells the future and the hook why.
  void discard(claimed_task claimed, discard_reason reason) const noexcept;

  /// Tells the future, or on_error, that the thread ended in the middle of `run`.
  void report_thread_exit(claimed_task claimed) const noexcept;

  /// Tells on_error.
  [[gnu::noinline]] void report_error(const std::exception_ptr& error) const noexcept;

  /// Calls the user's code where it must return. What it throws goes to on_error.
  template <class Hook, class... Arguments>
  void call(const Hook& hook, Arguments... arguments) const noexcept {
    if (hook) {
      const port::cancellation_guard guard;
      call_and_report(hook, std::move(arguments)...);
    }
  }

  /// Fires the stop token of every task, running or yet to run.
  void request_stop() noexcept { stop_.request_stop(); }
  [[nodiscard]] bool stop_requested() const noexcept { return stop_token_.stop_requested(); }

  void report(pool_stats& into) noexcept { timings_.report(into); }
  [[nodiscard]] feedback& outcomes() noexcept { return feedback_; }

 private:
  bool invoke(claimed_task claimed) const {
    return claimed.state != nullptr ? claimed.state->execute(stop_token_)
                                    : call_and_report(claimed.held.work, stop_token_);
  }

  template <class Callable, class... Arguments>
  bool call_and_report(Callable& callable, Arguments&&... arguments) const {
    try {
      callable(std::forward<Arguments>(arguments)...);
      return true;
    } catch (...) {
      report_error(caught_exception());
      return false;
    }
  }

  [[gnu::noinline]] bool run_between_hooks(claimed_task claimed) const;

  const pool_options& options_;
  const bool has_task_hooks_;
  const bool tasks_expire_;
  std::stop_source stop_;
  const std::stop_token stop_token_ = stop_.get_token();
  timings timings_;
  feedback feedback_;
};

}  // namespace millrace::detail
