#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "port/port.hpp"

namespace millrace::detail {

/// What a spinning thread finds when it polls.
enum class poll_result {
  nothing,
  progress,  ///< What it waits for came, but went to somebody else. More is likely to follow.
  done,
};

/// A poll of a counter that others advance.
inline poll_result poll_progress(std::uint32_t& seen, std::uint32_t current) noexcept {
  return std::exchange(seen, current) == current ? poll_result::nothing : poll_result::progress;
}

/// Waits briefly without parking, for as long as that has been paying off.
///
/// Parking and waking cost tens of microseconds, so it is cheaper to spin through a shorter wait.
/// After a spin that sees nothing, the next few waits go straight to parking, twice as many each
/// time. A thread whose waits are long so spends next to nothing.
///
/// The thread that we wait for may need this very CPU, so a spin soon turns to yielding. But a
/// yield to a busy process loses a whole time slice, where a parked thread would have been woken
/// at once. So a slow yield bans yielding for a while, and for longer each time that it recurs.
///
/// Thread safety: one for each thread.
class spinner {
 public:
  /// Whether to spin through this wait. Call it once a wait.
  bool should_spin() noexcept {
    if (waits_to_skip_ == 0) {
      return true;
    }
    --waits_to_skip_;
    return false;
  }

  /// Whether another thread can run while this one does.
  bool has_other_cpus() noexcept {
    if (cpus_ == 0) {
      cpus_ = port::affinity_count();
    }
    return cpus_ > 1;
  }

  struct options {
    std::chrono::nanoseconds pace{};  ///< The least time between polls.
    port::time_point deadline = port::never;
  };

  /// Calls `poll` until it says done. False if it is time to park. After a slow yield,
  /// `is_harmless` says whether the time was well spent all the same.
  template <class Poll, class IsHarmless = bool (*)()>
  bool spin(options given, Poll poll, IsHarmless is_harmless = [] { return false; }) {
    const port::time_point start = port::now();
    const port::time_point latest = std::min(given.deadline, start + longest_spin);
    const port::time_point yield_from =
        std::max(ban_ends_, has_other_cpus() ? start + before_yielding : start);
    if (!has_other_cpus() && start < yield_from) {
      return false;
    }
    port::time_point last_seen = start;
    for (port::time_point now = start;
         now < std::min(last_seen + longest_without_progress, latest);) {
      now = now < yield_from ? pause(now, given.pace) : yield(now, is_harmless);
      const poll_result seen = poll();
      if (seen == poll_result::done) {
        penalty_ = 0;
        return true;
      }
      if (seen == poll_result::progress && now > ban_ends_) {
        last_seen = now;
      }
    }
    if (last_seen == start) {
      penalty_ = std::min((2 * penalty_) + 1, most_penalty);
      waits_to_skip_ = penalty_ - 1;
    }
    return false;
  }

 private:
  static constexpr std::chrono::microseconds before_yielding{3};
  static constexpr std::chrono::microseconds longest_without_progress{50};
  static constexpr std::chrono::microseconds longest_spin{1000};
  static constexpr std::chrono::microseconds slow_yield{500};
  static constexpr std::chrono::nanoseconds longest_ban = std::chrono::seconds(2);
  static constexpr std::uint32_t most_penalty = 255;

  // The two ways to pass time between polls. Each returns the time at which it ends.
  static port::time_point pause(port::time_point from, std::chrono::nanoseconds pace) noexcept {
    for (;;) {
      port::relax();
      if (const port::time_point now = port::now(); now - from >= pace) {
        return now;
      }
    }
  }

  template <class IsHarmless>
  port::time_point yield(port::time_point from, IsHarmless& is_harmless) {
    port::yield();
    const port::time_point now = port::now();
    if (now - from > slow_yield && !is_harmless()) {
      const bool recurs = from - ban_ends_ < ban_;
      ban_ = std::min(longest_ban, recurs ? 4 * ban_ : now - from);
      ban_ends_ = now + ban_;
    }
    return now;
  }

  std::size_t cpus_ = 0;
  std::uint32_t penalty_ = 0;
  std::uint32_t waits_to_skip_ = 0;
  std::chrono::nanoseconds ban_{};
  port::time_point ban_ends_{};
};

}  // namespace millrace::detail
