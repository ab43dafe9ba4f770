#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

namespace millrace::cli {

/// Finds how many messages to hold beyond those running: as many as the threads get through in a
/// moment. That spreads the cost of a commit over many short jobs, and keeps no long one waiting
/// here while another worker is idle.
///
/// Thread safety: every member may be called from any thread.
class prefetch_tuner {
 public:
  using clock = std::chrono::steady_clock;

  static constexpr std::chrono::milliseconds work_to_hold{20};
  static constexpr std::size_t most_messages = 512;
  static constexpr std::size_t most_bytes = std::size_t{16} << 20U;

  /// `threads` gives their number, which may change.
  explicit prefetch_tuner(std::function<std::size_t()> threads) : threads_(std::move(threads)) {}

  /// Takes note of a job that has ended, and calls `resize` with the number if that has changed.
  void record(clock::duration length, clock::time_point now, const auto& resize) {
    const std::scoped_lock lock(mutex_);
    if (const std::optional<std::size_t> changed = update(length, now)) {
      resize(*changed);
    }
  }

 private:
  [[nodiscard]] std::optional<std::size_t> update(clock::duration length, clock::time_point now);

  const std::function<std::size_t()> threads_;
  std::mutex mutex_;  // Guards the rest.
  std::size_t messages_ = 0;
  std::size_t jobs_in_sample_ = 0;
  clock::duration length_of_sample_{};
  clock::time_point sample_ends_;
};

}  // namespace millrace::cli
