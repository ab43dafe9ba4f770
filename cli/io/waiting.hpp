#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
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

/// False, and at once, if a stop is requested.
[[nodiscard]] inline bool sleep_unless_stopped(const std::stop_token& stop,
                                               std::chrono::milliseconds length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, length,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace millrace::cli
