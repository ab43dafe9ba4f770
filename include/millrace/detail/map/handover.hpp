#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>

namespace millrace::detail {

/// Counts the remainders that batches give back, for the reader to start anew. A reader that is
/// blocked in the input could not, so reading and giving back exclude each other.
///
/// Thread safety: one reader, and any number of batches.
class handover {
 public:
  // The reader's side.

  /// False while there is a remainder to take back.
  [[nodiscard]] bool try_begin_reading() noexcept {
    std::size_t idle = 0;
    return word_.compare_exchange_strong(idle, reading, std::memory_order_relaxed);
  }

  void end_reading() noexcept {
    if (word_.fetch_sub(reading, std::memory_order_relaxed) != reading) {
      const std::scoped_lock lock(mutex_);
      read_ended_.notify_all();
    }
  }

  [[nodiscard]] bool any() const noexcept {
    return word_.load(std::memory_order_relaxed) >= remainder;
  }
  void take_back() noexcept { word_.fetch_sub(remainder, std::memory_order_relaxed); }

  // A batch's side.

  /// For a remainder that had better wait for the reader than run.
  void give_back() noexcept { word_.fetch_add(remainder, std::memory_order_relaxed); }

  /// False during a read.
  [[nodiscard]] bool try_give_back() noexcept {
    std::size_t seen = word_.load(std::memory_order_relaxed);
    while ((seen & reading) == 0) {
      if (word_.compare_exchange_weak(seen, seen + remainder, std::memory_order_relaxed)) {
        return true;
      }
    }
    return false;
  }

  /// Waits for a read to end, and lets no other begin. One that outlasts `limit` may be waiting for
  /// this very thread, so from then on no batch waits.
  [[nodiscard]] bool try_give_back_for(std::chrono::nanoseconds limit) {
    std::unique_lock lock(mutex_);
    if (input_blocks_) {
      return try_give_back();
    }
    give_back();
    if (read_ended_.wait_for(lock, limit, [this] { return !is_reading(); })) {
      return true;
    }
    input_blocks_ = true;
    take_back();
    return false;
  }

 private:
  static constexpr std::size_t reading = 1;
  static constexpr std::size_t remainder = 2;

  bool is_reading() const noexcept {
    return (word_.load(std::memory_order_relaxed) & reading) != 0;
  }

  // `reading`, and the count. Relaxed: each batch publishes its own remainder.
  std::atomic<std::size_t> word_{0};
  std::mutex mutex_;
  std::condition_variable read_ended_;
  bool input_blocks_ = false;  // Guarded by mutex_.
};

}  // namespace millrace::detail
