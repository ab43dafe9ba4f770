#pragma once

#include <chrono>
#include <cstdint>

#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// Where one thread sleeps. An unpark that comes early is kept, and makes a system call only if the
/// thread is asleep.
class parker {
 public:
  /// The parker may be gone as soon as this has begun.
  void unpark(waking_lock& lock) noexcept {
    const auto* const word = &state_;
    if (state_.exchange(notified, std::memory_order_release) == parked) {
      lock.unpark_later(word);
    }
  }

  /// For the owner, before it lets anybody know that it will park.
  void reset() noexcept { state_.store(awake, std::memory_order_relaxed); }

  /// False if `deadline` comes first.
  bool park_until(port::time_point deadline) noexcept {
    std::uint32_t expected = awake;
    state_.compare_exchange_strong(expected, parked, std::memory_order_relaxed);
    while (state_.load(std::memory_order_acquire) != notified) {
      if (deadline != port::never && port::now() >= deadline) {
        return false;
      }
      port::park(state_, parked, deadline);
    }
    return true;
  }

  /// The same, but it wakes a little early and spins, since a timed sleep ends about that late.
  bool park_until_exactly(port::time_point deadline) noexcept {
    constexpr std::chrono::microseconds usual_lateness{70};
    bool is_notified = park_until(deadline - usual_lateness);
    while (!is_notified && port::now() < deadline) {
      port::relax();
      is_notified = state_.load(std::memory_order_acquire) == notified;
    }
    return is_notified;
  }

 private:
  enum : std::uint32_t { awake, parked, notified };

  // unpark releases to the owner's load, so that an owner who was woken need not take the lock.
  port::atomic<std::uint32_t> state_{awake};
};

}  // namespace millrace::detail
