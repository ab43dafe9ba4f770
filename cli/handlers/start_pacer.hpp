#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <stop_token>

#include <millrace/pool_options.hpp>

#include "io/waiting.hpp"
#include "pool/rate_limiter.hpp"

namespace millrace::cli {

/// Holds a rate at the moment when handlers get their messages. The pool holds it earlier, and
/// messages that then wait for a handler to start up would reach the downstream together.
///
/// Thread safety: every member may be called from any thread.
class start_pacer {
 public:
  /// Requires a limit.
  explicit start_pacer(const rate_limit& limit) : rate_(limit) {}

  /// Returns early after a stop.
  void await_turn(const std::stop_token& stop) {
    if (const clock::duration wait = book(clock::now()); wait > clock::duration::zero()) {
      static_cast<void>(sleep_unless_stopped(stop, wait));
    }
  }

 private:
  using clock = std::chrono::steady_clock;

  clock::duration book(clock::time_point now) {
    const std::scoped_lock lock(mutex_);
    const clock::time_point turn = std::max(starts_.opens_at(rate_), now);
    starts_.count_start(rate_, turn);
    return turn - now;
  }

  const detail::start_rate rate_;
  std::mutex mutex_;
  detail::rate_limiter starts_;  // Guarded by mutex_.
};

}  // namespace millrace::cli
