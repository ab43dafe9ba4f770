#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace millrace::detail::sqlite {

/// Sleeps between tries for a lock. SQLite's own wait backs off to 100 ms, and so seldom finds the
/// gap between the commits of a busy writer.
inline void pause_after(int tries) {
  std::this_thread::sleep_for(std::chrono::microseconds(100) * std::min(tries, 10));
}

/// Calls `attempt` until it returns true, or returns false after `timeout`. The kernel's own wait
/// for a lock has no timeout.
template <class Attempt>
[[nodiscard]] bool poll_for(std::chrono::milliseconds timeout, Attempt attempt) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (int tries = 1; !attempt(); ++tries) {
    if (std::chrono::steady_clock::now() >= deadline) {
      return false;
    }
    pause_after(tries);
  }
  return true;
}

}  // namespace millrace::detail::sqlite
