// How late delayed tasks start, and what they cost while none is due.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <latch>
#include <random>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>

#include <millrace/thread_pool.hpp>

#include "pool/scheduling/trial.hpp"
#include "pool/workloads.hpp"

namespace millrace::bench {
namespace {

constexpr std::size_t threads = 2;
constexpr std::size_t tasks = 100'000;

class pool_timers {
 public:
  void post_at(clock::time_point due, auto work) {
    pool_.post(std::move(work), {.delay = due - clock::now()});
  }

 private:
  thread_pool pool_{{.max_threads = threads, .queue_capacity = tasks, .prestart = true}};
};

class asio_timers {
 public:
  ~asio_timers() {
    workers_.stop();
    workers_.join();
  }

  void post_at(clock::time_point due, auto work) {
    timers_.emplace_back(workers_, due).async_wait([work](asio::error_code) { work(); });
  }

 private:
  asio::thread_pool workers_{threads};
  std::deque<asio::steady_timer> timers_;
};

// The median and the 99th percentile, in microseconds.
template <class Timers>
std::vector<double> lateness(const std::vector<std::size_t>& /*numbers*/) {
  std::vector<double> late(tasks);
  std::latch finished(tasks);
  Timers timers;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): both get the same times.
  std::uniform_int_distribution<int> microseconds(0, 2'000'000);
  const auto first = clock::now() + 300ms;  // All are posted by then.
  for (double& own : late) {
    const auto due = first + std::chrono::microseconds(microseconds(random));
    timers.post_at(due, [&own, &finished, due] {
      own = seconds_since(due) * 1e6;
      finished.count_down();
    });
  }
  finished.wait();
  std::ranges::sort(late);
  if (late.front() < 0) {
    throw std::logic_error("a task started early");
  }
  return {late[tasks / 2], late[tasks * 99 / 100]};
}

template <class Timers>
std::vector<double> wake_ups(const std::vector<std::size_t>& /*numbers*/) {
  Timers timers;
  for (std::size_t task = 0; task < tasks; ++task) {
    timers.post_at(clock::now() + 1h, [] {});
  }
  return {wake_ups_in_a_second()};
}

}  // namespace

trial_list delay_trials() {
  return {{"lateness", lateness<pool_timers>},
          {"asio-lateness", lateness<asio_timers>},
          {"wake-ups", wake_ups<pool_timers>},
          {"asio-wake-ups", wake_ups<asio_timers>}};
}

}  // namespace millrace::bench
