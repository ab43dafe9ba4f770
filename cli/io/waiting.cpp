#include "io/waiting.hpp"

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include <poll.h>

namespace millrace::cli {

using clock = std::chrono::steady_clock;

int poll_timeout(clock::time_point deadline) {
  if (deadline == clock::time_point::max()) {
    return -1;
  }
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - clock::now());
  return static_cast<int>(std::clamp<std::int64_t>(left.count(), 0, INT_MAX));
}

bool wait_for(int file, short wanted, clock::time_point deadline, const std::stop_token& stop) {
  if (events_of(file, wanted) != 0) {
    return true;
  }
  const wake_event stopped;
  const std::stop_callback on_stop(stop, [&] { stopped.set(); });
  pollfd ready[] = {{.fd = file, .events = wanted, .revents = 0},
                    {.fd = stopped.get(), .events = POLLIN, .revents = 0}};
  while (ready[0].revents == 0 && !stop.stop_requested() && clock::now() < deadline) {
    ::poll(ready, std::size(ready), poll_timeout(deadline));
  }
  return ready[0].revents != 0;
}

bool sleep_unless_stopped(const std::stop_token& stop, std::chrono::nanoseconds length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, length,
                                                 [&] { return stop.stop_requested(); });
}

}  // namespace millrace::cli
