#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <millrace/pool_options.hpp>
#include <millrace/pool_stats.hpp>

#include "pool/alarm.hpp"
#include "pool/callbacks.hpp"
#include "pool/capacity.hpp"
#include "pool/cursors.hpp"
#include "pool/idle_workers.hpp"
#include "pool/lifecycle.hpp"
#include "pool/limits.hpp"
#include "pool/pool_counters.hpp"
#include "pool/run_queue.hpp"
#include "pool/scheduler.hpp"
#include "pool/task_runner.hpp"
#include "pool/thread_scope.hpp"
#include "pool/wait_graph.hpp"
#include "pool/wait_queue.hpp"
#include "pool/waking_lock.hpp"
#include "pool/worker_set.hpp"
#include "port/port.hpp"

namespace millrace::detail {

class pool_lock;

/// The pool behind thread_pool, shared with its threads, permits and waiting submitters. It holds
/// the parts, keeps them in step with each other, and has the operations on the pool as a whole.
/// docs/architecture.md shows a task's way through the parts, and why no wake-up is lost.
///
/// Thread safety: safe. Each part says which of its members need a pool_lock.
class pool_core : public std::enable_shared_from_this<pool_core> {
 public:
  explicit pool_core(pool_options given);

  // The members of thread_pool that have these names.
  void resize(const pool_limits& change);
  pool_stats stats();
  void wait_idle();
  void shutdown();
  std::vector<task> shutdown_now();
  bool await_termination(interval limit);

  [[nodiscard]] bool is_own_thread() const noexcept { return current_pool::contains(this); }
  [[nodiscard]] bool is_from_before_a_fork() const noexcept {
    return forks_at_birth_ != port::fork_count();
  }

  /// These two require the lock. The first counts the tasks that have a place, or are getting one.
  [[nodiscard]] std::size_t unfinished() const noexcept;
  [[nodiscard]] bool is_drained() const noexcept { return !life.is_running() && unfinished() == 0; }
  /// Whether a worker would find a task that may start. If only the rate is in the way, the timer
  /// thread will look again.
  [[nodiscard]] bool has_work(pool_lock& lock) noexcept;

  /// When time alone next lets a task start. Requires the lock, and that there is no work now.
  [[nodiscard]] port::time_point next_start() const noexcept;

  /// Starts the threads that the options call for at once.
  void start(pool_lock& lock) { prestart(lock, limits_); }
  /// Both throw if the system refuses. The timer thread starts once, and stays.
  [[gnu::noinline]] void start_worker(pool_lock& lock);
  void start_timer(pool_lock& lock);
  /// Sees to it that somebody comes for what is queued.
  void ensure_workers(pool_lock& lock) noexcept;
  void wake_worker(pool_lock& lock) noexcept;
  /// Stops counting the calling worker, unless the pool needs it.
  bool try_retire(pool_lock& lock) noexcept;

  /// Offers the free places to those who wait. This and schedule may have the lock's destructor run
  /// the user's code, so the caller must keep the pool alive until after that.
  void serve_waiters(pool_lock& lock) noexcept;
  /// Adds to a strand. If that has no runner, this thread becomes it once `lock` is gone, or a
  /// helper thread does if this one is in a call_scope.
  void schedule(pool_lock& lock, strand& callbacks, callback_queue due) noexcept;

  const pool_options options;

 private:
  friend pool_lock;

  void publish_state(pool_lock& lock) noexcept;
  void prestart(pool_lock& lock, const limits& wanted);
  [[nodiscard]] bool needs_worker(pool_lock& lock) noexcept;
  [[gnu::noinline]] void grow(pool_lock& lock) noexcept;
  [[nodiscard]] bool is_idle() const noexcept;
  [[gnu::noinline]] void notify_if_idle(pool_lock& lock) noexcept;
  worker_set::thread_main thread_that_runs(std::function<void()> body);
  bool start_helper(strand& callbacks) noexcept;
  [[gnu::noinline]] void run_callbacks(strand& callbacks) noexcept;
  void require_other_thread(const char* operation) const;

  const std::uint32_t forks_at_birth_;
  const port::time_point born_;
  cursors cursors_;

  alignas(port::isolation) port::mutex mutex_;
  // Guarded by mutex_.
  limits limits_;
  bool has_timer_ = false;

 public:
  lifecycle life;
  wait_queue waiters;
  strand answers;        ///< To async_reserve.
  strand continuations;  ///< Those that could not run where their task ended. They may block.
  worker_set workers;
  idle_workers idle;
  alignas(port::isolation) capacity places;
  run_queue queue;
  task_runner runner;
  pool_counters counters;
  alignas(port::isolation) scheduler scheduled;
  wait_graph task_waiters;
  alarm timer;
};

/// The pool's lock. Each time that it lets go it first publishes the guarded state to the fast
/// path, so no holder has to remember to. Callbacks that fell due run when it is destroyed.
class pool_lock : public waking_lock {
 public:
  explicit pool_lock(pool_core& pool) : waking_lock(pool.mutex_), pool_(pool) {}

  ~pool_lock() {
    if (owns_lock()) {
      unlock();
    }
    if (to_run_ != nullptr) {
      pool_.run_callbacks(*to_run_);
    }
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): no part unlocks the base.
  void unlock() noexcept {
    pool_.publish_state(*this);
    if (pool_.scheduled.tombstones.empty()) [[likely]] {
      waking_lock::unlock();
    } else {
      unlock_and_destroy_tombstones();
    }
  }

  void run_on_exit(strand& callbacks) noexcept { to_run_ = &callbacks; }

 private:
  [[gnu::noinline]] void unlock_and_destroy_tombstones() noexcept {
    const std::vector<task> tombstones = std::exchange(pool_.scheduled.tombstones, {});
    waking_lock::unlock();
  }

  pool_core& pool_;
  strand* to_run_ = nullptr;
};

}  // namespace millrace::detail
