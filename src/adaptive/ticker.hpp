#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include <millrace/pool_stats.hpp>

#include "adaptive/holds.hpp"
#include "port/port.hpp"

namespace millrace::adaptive {

/// Whether a pool had any work from one snapshot to the next. A task that is not due is none.
inline bool was_active(const pool_stats& before, const pool_stats& after) {
  return after.offered != before.offered || after.completed != before.completed ||
         before.running + due(before) + after.running + due(after) > 0;
}

/// Starts a thread that calls `look` every `pace`, and less often while it returns false, which
/// says that the pool is idle.
template <class Look>
[[nodiscard]] std::jthread start_ticker(const char* name, std::chrono::milliseconds pace,
                                        Look look) {
  return std::jthread([name, pace, look = std::move(look)](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds idle_pace{250};
    port::name_this_thread(name, 1);
    std::mutex mutex;
    std::condition_variable_any never_notified;
    std::unique_lock lock(mutex);
    const auto stopped = [&] { return stop.stop_requested(); };
    auto pause = pace;
    while (!never_notified.wait_for(lock, stop, pause, stopped)) {
      pause = look() ? pace : idle_pace;
    }
  });
}

}  // namespace millrace::adaptive
