#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <thread>

#include <millrace/interval.hpp>
#include <millrace/queue.hpp>

namespace millrace::cli {

/// Counts a queue's messages on a thread of its own, so that a caller can give up on a silent
/// broker or a locked file. The queue must outlive it.
///
/// Thread safety: every member may be called from any thread.
class queue_counter {
 public:
  explicit queue_counter(queue& source);

  /// Counts that are no older than this call. They are all empty if the queue fails, or has not
  /// answered by the limit or the stop.
  [[nodiscard]] queue_counts count(interval limit, const std::stop_token& stop = {});

  /// Whether the queue has answered every count by the limit. If not, the destructor will wait.
  [[nodiscard]] bool wait_until_idle(interval limit);

 private:
  void run(const std::stop_token& stop);

  queue& source_;

  std::mutex mutex_;  // Guards the next three.
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  queue_counts answer_;
  std::condition_variable_any changed_;

  std::jthread thread_;
};

}  // namespace millrace::cli
