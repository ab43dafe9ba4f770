#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <string>
#include <utility>

#include <millrace/pool_options.hpp>
#include <millrace/pool_stats.hpp>

#include "pool/limits.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// A pool's threads: how many there should be, and starting and joining them.
///
/// Invariants: every thread has the attributes of the one that made the set, whoever starts it.
/// Each thread that exits joins the one before, so joining the last is joining them all.
///
/// Thread safety: guarded by the pool's lock, unless a member says otherwise.
class worker_set {
 public:
  /// A thread's entry in the set, which it passes to exit as its last act.
  using handle = std::list<port::thread>::iterator;
  using thread_main = std::function<void(handle)>;

  static constexpr std::uint32_t never_grows = UINT32_MAX;

  explicit worker_set(const pool_options& options);

  void set_limits(const limits& in_force) noexcept;
  /// Tasks that wait for a key or a time use up the queue's capacity, though they are not in it.
  void set_waiting_tasks(std::size_t count) noexcept {
    if (growth_ == growth_order::queue_first && std::exchange(waiting_tasks_, count) != count) {
      update_threshold();
    }
  }

  /// The workers that will look for another task.
  [[nodiscard]] std::size_t size() const noexcept { return workers_; }
  /// Whether there is any thread, counting helpers and those on their way out.
  [[nodiscard]] bool has_threads() const noexcept { return !threads_.empty(); }
  [[nodiscard]] bool is_below_core() const noexcept { return workers_ < limits_.core_threads; }
  [[nodiscard]] bool is_above_core() const noexcept { return workers_ > limits_.core_threads; }
  [[nodiscard]] bool has_surplus() const noexcept { return workers_ > limits_.max_threads; }
  [[nodiscard]] interval keep_alive() const noexcept { return limits_.keep_alive; }

  /// The number of tasks past which another worker is due. Needs no lock.
  [[nodiscard]] std::uint32_t grows_above() const noexcept { return grows_above_.load(); }

  /// Both throw if the system refuses. A helper is a thread that is not counted as a worker.
  void start_worker(thread_main body);
  void start_helper(thread_main body);

  /// Stops counting the caller as a worker, or counts it again.
  void retire() noexcept;
  void reinstate() noexcept;

  /// Removes the caller, and returns a thread that it must join once it has let go of the lock.
  [[nodiscard]] port::thread exit(handle self) noexcept;

  /// Requires that no thread is left, or will start. Needs no lock.
  void join() noexcept;

  void report(pool_stats& into) const noexcept;

 private:
  void start(thread_main body, std::uint64_t number);
  void update_threshold() noexcept;

  const std::string name_;
  const growth_order growth_;
  const port::thread_attributes attributes_;

  limits limits_;
  std::list<port::thread> threads_;
  std::size_t workers_ = 0;
  std::size_t waiting_tasks_ = 0;
  std::size_t peak_workers_ = 0;
  std::uint64_t workers_started_ = 0;
  std::uint64_t failures_ = 0;
  port::thread last_exited_;  // Guarded by join_mutex_ once no thread is left.
  port::mutex join_mutex_;

  // Sequentially consistent. A retiring worker lowers this and then counts the tasks; a submitter
  // adds a task and then reads this.
  alignas(port::isolation) port::atomic<std::uint32_t> grows_above_{0};
};

}  // namespace millrace::detail
