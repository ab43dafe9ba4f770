#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <queue>
#include <random>
#include <thread>
#include <vector>

namespace millrace::test {

/// A model of a database: it serves so many calls at a time, and the rest in order of arrival.
///
/// Thread safety: safe.
class downstream {
 public:
  struct habits {
    double mean_seconds = 0.005;
    /// The standard deviation of a call's time over its mean. Times are log-normal.
    double variation = 0;
    /// How much slower calls get for each `capacity` callers too many.
    double thrashing = 0.5;
    std::uint64_t seed = 1;
  };

  downstream(std::size_t capacity, habits way)
      : way_(way), sigma_(std::sqrt(std::log1p(way.variation * way.variation))), random_(way.seed) {
    set_capacity(capacity);
  }

  void set_capacity(std::size_t capacity) {
    const std::scoped_lock lock(mutex_);
    free_at_.resize(capacity);
  }

  /// When a call made at `now` ends, on any clock that counts seconds.
  double book(double now) {
    const std::scoped_lock lock(mutex_);
    while (!ends_.empty() && ends_.top() <= now) {
      ends_.pop();
    }
    const double load =
        static_cast<double>(ends_.size() + 1) / static_cast<double>(free_at_.size());
    const double luck = std::exp((sigma_ * normal_(random_)) - (sigma_ * sigma_ / 2));
    double& server = *std::min_element(free_at_.data(), free_at_.data() + free_at_.size());
    server = std::max(server, now) +
             (way_.mean_seconds * luck * (1 + (way_.thrashing * std::max(load - 1, 0.0))));
    ends_.push(server);
    return server;
  }

  /// Makes a call in real time.
  void call() {
    using seconds = std::chrono::duration<double>;
    const double now = seconds(std::chrono::steady_clock::now() - born_).count();
    std::this_thread::sleep_until(born_ + seconds(book(now)));
  }

 private:
  const std::chrono::steady_clock::time_point born_ = std::chrono::steady_clock::now();
  const habits way_;
  const double sigma_;

  std::mutex mutex_;  // Guards the rest.
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::vector<double> free_at_;
  std::priority_queue<double, std::vector<double>, std::greater<>> ends_;
};

}  // namespace millrace::test
