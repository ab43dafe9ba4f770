#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "ui/pace.hpp"

namespace millrace::cli::ui {

using clock = std::chrono::steady_clock;

template <class Value>
struct reading {
  std::optional<Value> value{};  ///< The latest that could be read.
  clock::time_point taken{};     ///< When that read began.
  std::string error{};           ///< Of the latest read, if it failed.
  clock::duration waited{};      ///< For the read that is in progress.
};

/// Repeats a read that may be slow, on a thread of its own, so that nobody who asks has to wait for
/// it, and its cost is the same however many ask. It rests while nobody does.
///
/// Thread safety: every member may be called from any thread.
template <class Value>
class background_reader {
 public:
  /// It goes on for `linger` after its start, and after each call of latest.
  background_reader(std::function<Value()> read, pace timing, clock::duration linger)
      : read_(std::move(read)),
        linger_(linger),
        pace_(timing),
        thread_([this](const std::stop_token& stop) { run(stop); }) {}

  /// If what it has is out of date and reads are quick, it waits a moment for the next.
  [[nodiscard]] reading<Value> latest() {
    constexpr clock::duration moment = std::chrono::milliseconds(100);
    std::unique_lock lock(mutex_);
    const clock::time_point now = clock::now();
    if (now >= wanted_until_ && now >= next_read_ && !began_) {
      demand(now);
    }
    wanted_until_ = now + linger_;
    changed_.notify_all();
    if (pace_.is_quicker_than(moment / 2)) {
      changed_.wait_until(lock, demanded_ + moment, [this] { return answered_ == demands_; });
    }
    reading<Value> copy = latest_;
    copy.waited = began_ ? clock::now() - *began_ : clock::duration();
    return copy;
  }

  /// The queue has been changed, so the next read should not wait for its turn.
  void invalidate() {
    const std::scoped_lock lock(mutex_);
    demand(clock::now());
    changed_.notify_all();
  }

 private:
  /// Requires mutex_.
  void demand(clock::time_point now) {
    ++demands_;
    demanded_ = now;
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait_until(lock, stop, next_read_, [this] { return answered_ != demands_; });
      changed_.wait(lock, stop, [this] { return clock::now() < wanted_until_; });
      if (stop.stop_requested()) {
        return;
      }
      read_once(lock);
      changed_.notify_all();
    }
  }

  void read_once(std::unique_lock<std::mutex>& lock) {
    const std::uint64_t demands = demands_;
    const clock::time_point began = began_.emplace(clock::now());
    reading<Value> fresh{.taken = began};
    lock.unlock();
    try {
      fresh.value = read_();
    } catch (const std::exception& error) {
      fresh.error = error.what();
    }
    lock.lock();
    const clock::time_point now = clock::now();
    // A failure is soon tried again, so that the end of an outage is soon seen.
    next_read_ = now + (fresh.value ? pace_.rest_after(now - began)
                                    : std::max(pace_.least_rest(), now - began));
    if (fresh.value) {
      latest_ = std::move(fresh);
    } else {
      latest_.error = std::move(fresh.error);
    }
    began_.reset();
    answered_ = demands;
  }

  const std::function<Value()> read_;
  const clock::duration linger_;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable_any changed_;
  pace pace_;
  reading<Value> latest_;
  std::optional<clock::time_point> began_;  // Of the read in progress.
  // Each demand is for a read that begins after it.
  std::uint64_t demands_ = 1;
  std::uint64_t answered_ = 0;
  clock::time_point demanded_ = clock::now();
  clock::time_point next_read_ = demanded_;
  clock::time_point wanted_until_ = demanded_ + linger_;

  std::jthread thread_;
};

}  // namespace millrace::cli::ui
