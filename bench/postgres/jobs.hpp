#pragma once

// Pushing no-op jobs to millrace, and running them.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <future>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <millrace/consumer.hpp>

#include "postgres/measures.hpp"
#include "support/figures.hpp"

namespace millrace::bench {

inline message plain_job(std::size_t /*number*/) {
  return {.body = "{}"};
}

inline message keyed_job(std::size_t number) {
  return {.body = "{}", .key = "customer " + std::to_string(number % many_keys)};
}

using job_maker = std::function<message(std::size_t)>;

inline constexpr std::size_t push_batch = 1000;

inline void fill(queue& jobs, std::size_t count, const job_maker& make) {
  std::vector<message> batch;
  for (std::size_t i = 0; i < count; ++i) {
    batch.push_back(make(i));
    if (batch.size() == push_batch || i + 1 == count) {
      jobs.push_all(batch);
      batch.clear();
    }
  }
}

/// A consumer on two threads that holds up to `window` messages, and runs until it is destroyed.
class background_worker {
 public:
  background_worker(
      const std::string& address, std::size_t window,
      std::function<void(const message&)> handle = [](const message&) {})
      : source_(open_queue(address)),
        pool_({.max_threads = threads, .queue_capacity = window - threads}),
        consumer_(pool_, *source_, std::move(handle)),
        running_(std::async(std::launch::async, [this] { consumer_.run(); })) {}

  background_worker(const background_worker&) = delete;
  background_worker& operator=(const background_worker&) = delete;
  ~background_worker() { consumer_.stop(); }

  [[nodiscard]] std::size_t done() const { return consumer_.stats().done; }

  /// Lets it work for this long. Throws what ends it sooner.
  void let_run(std::chrono::milliseconds time) {
    if (running_.wait_for(time) == std::future_status::ready) {
      running_.get();
      throw std::runtime_error("a worker ended by itself");
    }
  }

  void run_until(const std::function<bool()>& finished) {
    const auto start = std::chrono::steady_clock::now();
    while (!finished()) {
      if (seconds_since(start) > 600) {
        throw std::runtime_error("a worker did not reach the last job");
      }
      let_run(std::chrono::milliseconds(20));
    }
  }

 private:
  static constexpr std::size_t threads = 2;

  const std::unique_ptr<queue> source_;
  thread_pool pool_;
  consumer consumer_;
  std::future<void> running_;  // Last, since its destructor waits for the run to end.
};

/// Jobs a second, from the first start to the last of the `count` jobs that `counts` accepts.
inline double drain_rate(
    const std::string& address, std::size_t window, std::size_t count,
    const std::function<bool(const message&)>& counts = [](const message&) { return true; }) {
  std::atomic<std::size_t> started = 0;  // Only a count. The times are read after the worker's end.
  std::chrono::steady_clock::time_point first;
  std::chrono::steady_clock::time_point last;
  background_worker(address, window, [&](const message& job) {
    const std::size_t place = counts(job) ? ++started : 0;
    if (place == 1 || place == count) {
      (place == 1 ? first : last) = std::chrono::steady_clock::now();
    }
  }).run_until([&] { return started >= count; });
  return static_cast<double>(count - 1) / std::chrono::duration<double>(last - first).count();
}

}  // namespace millrace::bench
