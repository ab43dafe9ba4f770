#pragma once

#include <chrono>
#include <stop_token>

#include <sys/eventfd.h>

#include "io/system_calls.hpp"

namespace millrace::cli {

/// Lets any thread wake one that is in poll.
///
/// Thread safety: every member may be called from any thread.
class wake_event {
 public:
  /// Readable from a call of set until the next call of clear.
  [[nodiscard]] int get() const noexcept { return counter_.get(); }

  void set() const noexcept { ::eventfd_write(get(), 1); }

  void clear() const noexcept {
    eventfd_t ignored = 0;
    ::eventfd_read(get(), &ignored);
  }

 private:
  descriptor counter_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "can't create an event"};
};

/// The timeout with which poll returns at the deadline.
[[nodiscard]] int poll_timeout(std::chrono::steady_clock::time_point deadline);

/// Whether poll has anything to report of the file, by the deadline or the stop.
[[nodiscard]] bool wait_for(int file, short wanted, std::chrono::steady_clock::time_point deadline,
                            const std::stop_token& stop);

/// False, and at once, if a stop is requested.
[[nodiscard]] bool sleep_unless_stopped(const std::stop_token& stop,
                                        std::chrono::nanoseconds length);

}  // namespace millrace::cli
