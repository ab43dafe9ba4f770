#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <millrace/pool_stats.hpp>

#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// A pool's state, and the threads that wait for the state to change or the pool to be idle.
///
///     running -> draining -> stopping -> terminated
///
/// Invariant: the state only moves forward. It may skip either middle state.
///
/// Thread safety: guarded by the pool's lock, which the waits let go of while they sleep.
class lifecycle {
 public:
  [[nodiscard]] pool_state state() const noexcept { return state_; }
  [[nodiscard]] bool is_running() const noexcept { return state_ == pool_state::running; }

  void advance_to(waking_lock& lock, pool_state next) noexcept {
    state_ = std::max(state_, next);
    notify_all(lock);
  }

  /// Whether anything depends on the pool's becoming idle.
  [[nodiscard]] bool awaits_idleness() const noexcept {
    return idle_waiters_ > 0 || (!is_running() && state_ != pool_state::terminated);
  }

  /// The pool has been seen without a task. That ends every wait_idle that has begun.
  void notify_idle(waking_lock& lock) noexcept {
    if (idle_waiters_ > 0) {
      idle_waiters_ = 0;
      ++idle_moments_;
      notify_all(lock);
    }
  }

  template <class Lock>
  void wait_idle(Lock& lock) {
    ++idle_waiters_;
    wait_until(lock, port::never, [this, seen = idle_moments_] { return idle_moments_ != seen; });
  }

  /// False if `deadline` comes before the state has reached `wanted`.
  template <class Lock>
  bool wait_for(Lock& lock, pool_state wanted, port::time_point deadline) {
    return wait_until(lock, deadline, [&] { return state_ >= wanted; });
  }

 private:
  void notify_all(waking_lock& lock) noexcept {
    if (sleepers_ > 0) {
      notices_.fetch_add(1, std::memory_order_relaxed);
      lock.unpark_later(&notices_);
    }
  }

  template <class Lock, class Predicate>
  bool wait_until(Lock& lock, port::time_point deadline, Predicate holds) {
    while (!holds()) {
      if (port::now() >= deadline) {
        return false;
      }
      const std::uint32_t seen = notices_.load(std::memory_order_relaxed);
      ++sleepers_;
      lock.unlock();
      port::park(notices_, seen, deadline);
      lock.lock();
      --sleepers_;
    }
    return true;
  }

  pool_state state_ = pool_state::running;
  std::size_t idle_waiters_ = 0;
  std::uint64_t idle_moments_ = 0;
  std::size_t sleepers_ = 0;
  port::atomic<std::uint32_t> notices_{0};  // Ordered by the pool's lock; atomic for park to read.
};

}  // namespace millrace::detail
