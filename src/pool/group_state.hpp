#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include <millrace/detail/future_state.hpp>
#include <millrace/task.hpp>

#include "pool/intrusive_list.hpp"
#include "pool/timer_queue.hpp"
#include "port/port.hpp"

namespace millrace::detail {

class group_state;

/// A task of a group. To the pool it is a submitted task, and the group has its future. So waiting,
/// running on the waiter's stack and cancelling are the future's.
class group_member final : public future_state, public list_node<group_member>, public timer_node {
 public:
  using pointer = std::unique_ptr<group_member, future_releaser>;

  /// `group_stop` is the group's token as the task is posted.
  group_member(task work, std::shared_ptr<group_state> group, std::stop_token group_stop,
               traits kind);

  /// Whether the calling thread is inside one of the group's tasks.
  [[nodiscard]] static bool is_running_in(const group_state& group) noexcept;

 private:
  friend group_state;

  void invoke(const std::stop_token& stop) override;
  void destroy_callable() noexcept override;
  void on_error(const std::exception_ptr& error) noexcept override;

  task work_;
  std::shared_ptr<group_state> group_;  // Until the task ends, so that neither keeps the other.
  const std::stop_token group_stop_;
  // Guarded by the group's lock.
  std::size_t users_ = 0;    // Threads that use it without that lock.
  bool is_counted_ = false;  // Whether the group has seen how it ended.
};

/// The tasks of a task_group, and how they have failed.
///
/// Invariant: it holds at most about twice as many tasks as have been unfinished at once.
///
/// Thread safety: safe.
class group_state {
 public:
  group_state() = default;
  group_state(const group_state&) = delete;
  group_state& operator=(const group_state&) = delete;
  ~group_state();

  /// It fires at the next cancel, or has fired if the group is cancelled.
  [[nodiscard]] std::stop_token stop_token();
  [[nodiscard]] bool is_cancelled() const noexcept { return is_cancelled_.load(); }

  /// For a task that the pool has dealt with.
  void add(group_member::pointer added, interval delay) noexcept;

  /// True once it has no task. Throws what future::wait throws.
  bool wait_for(interval limit);
  void cancel() noexcept;
  void end_cancellation();

  struct failure {
    std::exception_ptr thrown;
    std::optional<discard_reason> unrun;  ///< Never `cancelled`.
  };
  /// The first of each kind since the last call.
  failure take_failure() noexcept;

 private:
  friend group_member;
  using lock_type = std::unique_lock<port::mutex>;

  static constexpr std::size_t least_to_sweep = 32;

  // These require mutex_.
  template <class Use>
  auto use_unlocked(lock_type& lock, group_member& member, Use use);
  group_member* next_to_await() noexcept;
  bool forget_if_ended(group_member& member) noexcept;

  // Sequentially consistent, though only a hint outside mutex_: a task that misses it is a task
  // that started first.
  port::atomic<bool> is_cancelled_{false};

  port::mutex mutex_;  // Guards the rest.
  intrusive_list<group_member> members_;
  group_member* unstarted_ = nullptr;  // Every member before this one is claimed, or in delayed_.
  timer_queue<group_member> delayed_;
  std::size_t sweep_at_ = least_to_sweep;
  std::stop_source stop_;
  failure first_;
};

}  // namespace millrace::detail
