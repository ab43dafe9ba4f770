#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "soak/controls/plan.hpp"
#include "soak/controls/trace.hpp"

namespace millrace::test::soak {

/// One run of a message, in either kind of worker. It begins when it is constructed.
class job {
 public:
  job(const trace& log, std::int64_t worker, std::int64_t number, std::int64_t attempt)
      : log_(log), began_{.number = number, .worker = worker, .value = attempt} {
    log_.add(began_);
  }

  /// Takes a few milliseconds, or now and then long enough for a cancel to interrupt it.
  [[nodiscard]] event finish(const std::stop_token& stop = {}) const {
    const auto length = began_.number % 41 == 0 ? 200ms : began_.number % 20 * 1ms;
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, length, [] { return false; });

    const event result = outcome();
    const bool is_last = result == event::failed && began_.value >= max_attempts;
    log_.add({.what = is_last ? event::gave_up : result,
              .number = began_.number,
              .worker = began_.worker,
              .value = began_.value});
    return result;
  }

 private:
  [[nodiscard]] event outcome() const {
    const std::int64_t number = began_.number;
    if (number % 101 == 0) {
      return event::gave_up;
    }
    if (number % 97 == 0 || (number % 7 == 0 && began_.value == 1)) {
      return event::failed;
    }
    // A handler is not told of earlier deferrals, so it is busy in every other millisecond.
    return number % 53 == 0 && now() / 1ms % 2 == 0 ? event::busy : event::done;
  }

  const trace& log_;
  record began_;
};

}  // namespace millrace::test::soak
