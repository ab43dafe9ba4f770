#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include <millrace/interval.hpp>
#include <millrace/queue.hpp>
#include <millrace/queue_admin.hpp>

namespace millrace::detail {

/// Null for a kind of queue that has none.
[[nodiscard]] inline queue_admin* admin_of(queue& source) {
  try {
    return &source.admin();
  } catch (const unsupported_control&) {
    return nullptr;
  }
}

/// What the queue can't tell is empty.
struct queue_reading {
  queue_counts counts{};
  std::optional<interval> oldest_ready_age{};  ///< Zero if nothing is ready.
  std::optional<bool> paused{};
};

/// Counts a queue's messages on a thread of its own, so that a caller can give up on a silent
/// broker or a locked file. The queue must outlive it.
///
/// Thread safety: every member may be called from any thread.
class queue_counter {
 public:
  using clock = std::chrono::steady_clock;

  explicit queue_counter(queue& source)
      : source_(source),
        admin_(admin_of(source)),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  /// Whether its readings have more than counts.
  [[nodiscard]] bool has_admin() const noexcept { return admin_ != nullptr; }

  /// Asks for a reading that is no older than this call, and returns the question's number.
  [[nodiscard]] std::uint64_t ask() {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
    return ++asked_;
  }

  /// It is all empty if the queue fails, or has not answered by the deadline or the stop.
  [[nodiscard]] queue_reading answer(std::uint64_t question, clock::time_point deadline,
                                     const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const bool answered =
        changed_.wait_until(lock, stop, deadline, [&] { return answered_ >= question; });
    return answered ? answer_ : queue_reading{};
  }

  [[nodiscard]] queue_reading read(interval limit, const std::stop_token& stop = {}) {
    return answer(ask(), limit.after(clock::now()), stop);
  }

  /// Whether the queue has answered every question by the limit. If not, the destructor will wait.
  [[nodiscard]] bool wait_until_idle(interval limit) {
    std::unique_lock lock(mutex_);
    return changed_.wait_until(lock, limit.after(clock::now()),
                               [this] { return answered_ == asked_; });
  }

 private:
  queue_reading read_now() {
    try {
      if (admin_ == nullptr) {
        return {.counts = source_.counts()};
      }
      const queue_status now = admin_->status();
      return {now.counts, now.oldest_ready_age.value_or(interval()), now.paused};
    } catch (const std::exception&) {
      return {};  // The consumer reports outages.
    }
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [this] { return answered_ < asked_; }) &&
           !stop.stop_requested()) {
      const std::uint64_t question = asked_;
      lock.unlock();
      const queue_reading reading = read_now();
      lock.lock();
      answer_ = reading;
      answered_ = question;
      changed_.notify_all();
    }
  }

  queue& source_;
  queue_admin* admin_;

  std::mutex mutex_;  // Guards the next three.
  std::uint64_t asked_ = 0;
  std::uint64_t answered_ = 0;
  queue_reading answer_;
  std::condition_variable_any changed_;

  std::jthread thread_;
};

}  // namespace millrace::detail
