#pragma once

#include <algorithm>
#include <chrono>

#include "queues/postgres/connection.hpp"

namespace millrace::detail::postgres {

/// Turns the server's times into this machine's, a little late if anything.
///
/// Thread safety: one thread at a time.
class server_clock {
 public:
  using clock = std::chrono::steady_clock;

  /// Asks the time, unless it did so lately. Of several answers, the quickest is the truest.
  void follow(connection& link) {
    using namespace std::chrono_literals;
    const clock::time_point began = clock::now();
    if (began < next_reading_) {
      return;
    }
    clock::duration least = clock::duration::max();
    for (int asked = 0; asked < 4 || (asked < 32 && clock::now() < began + 5ms); ++asked) {
      const answer time = link.run_prepared("SELECT millrace.nanoseconds()");
      least = std::min(least, clock::now().time_since_epoch() - 1ns * time[0].integer());
    }
    offset_ = least;
    next_reading_ = began + 5s;
  }

  /// When it was `server_time`, which the server read between `sent` and `received`.
  [[nodiscard]] clock::time_point local(std::chrono::nanoseconds server_time,
                                        clock::time_point sent, clock::time_point received) const {
    return std::clamp(clock::time_point(server_time + offset_), sent, received);
  }

 private:
  clock::duration offset_{};
  clock::time_point next_reading_;
};

}  // namespace millrace::detail::postgres
