#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace millrace::detail {

/// The size of a batch that is submitted first and filled afterwards. Any read may block for good,
/// so the task does not depend on the reader: it waits a moment, then takes what there is.
///
/// Thread safety: one reader, which calls grow and finish, and one task, which calls take.
class growing_count {
 public:
  /// Adds an element to the first. False if the task has gone ahead without it.
  [[nodiscard]] bool grow() noexcept {
    return (word_.fetch_add(one, std::memory_order_release) & taken) == 0;
  }

  void finish() noexcept {
    const std::scoped_lock lock(mutex_);
    finished_.store(true, std::memory_order_relaxed);
    changed_.notify_one();
  }

  [[nodiscard]] std::size_t take(std::chrono::nanoseconds limit) {
    const auto is_finished = [this] { return finished_.load(std::memory_order_relaxed); };
    // Most batches fill in less time than it takes to park and wake.
    const auto start = std::chrono::steady_clock::now();
    while (!is_finished() && std::chrono::steady_clock::now() - start < longest_spin) {
    }
    if (!is_finished()) {
      std::unique_lock lock(mutex_);
      changed_.wait_until(lock, start + limit, is_finished);
    }
    return word_.fetch_or(taken, std::memory_order_acquire) / one;
  }

 private:
  static constexpr std::size_t taken = 1;
  static constexpr std::size_t one = 2;
  static constexpr std::chrono::microseconds longest_spin{10};

  // The count, and `taken`. grow releases an element, and take acquires all that it counts.
  std::atomic<std::size_t> word_{one};
  // These lie between the two atomics, so that a spinning task leaves the reader its cache line.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<bool> finished_{false};  // Written under mutex_. Relaxed: it only ends a wait.
};

}  // namespace millrace::detail
