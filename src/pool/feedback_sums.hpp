#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <numeric>

#include <millrace/shortage.hpp>

namespace millrace::detail {

/// Sums from which the mean and the spread of some times follow, and those of their logarithms.
struct time_sums {
  double count = 0;
  double total = 0;  ///< In seconds.
  double squares = 0;
  double logs = 0;
  double squared_logs = 0;

  /// For `count` times of this length, which must be more than zero.
  static time_sums of(double seconds, double count) noexcept {
    const double log = std::log(seconds);
    return {count, count * seconds, count * seconds * seconds, count * log, count * log * log};
  }

  void add(const time_sums& more, double weight = 1) noexcept {
    for (const auto field : {&time_sums::count, &time_sums::total, &time_sums::squares,
                             &time_sums::logs, &time_sums::squared_logs}) {
      this->*field += weight * more.*field;
    }
  }

  // These require a count.
  [[nodiscard]] double mean() const noexcept { return total / count; }
  [[nodiscard]] double mean_log() const noexcept { return logs / count; }
  [[nodiscard]] double log_variance() const noexcept {
    return std::fdim(squared_logs / count, mean_log() * mean_log());
  }
  /// The variance over the square of the mean.
  [[nodiscard]] double relative_variance() const noexcept {
    return std::fdim(squares / count / (mean() * mean()), 1);
  }
};

/// How queues have supplied a pool's consumers. Times are in seconds.
struct supply_sums {
  std::array<double, static_cast<std::size_t>(shortage::time) + 1> time_by_shortage{};
  double wait_for_queue = 0;  ///< In an exchange, or for messages that are on their way.

  [[nodiscard]] double length() const noexcept {
    return std::accumulate(time_by_shortage.begin(), time_by_shortage.end(), 0.0);
  }

  [[nodiscard]] double& time_of(shortage why) noexcept {
    return time_by_shortage[static_cast<std::size_t>(why)];
  }
  [[nodiscard]] double time_of(shortage why) const noexcept {
    return time_by_shortage[static_cast<std::size_t>(why)];
  }

  void add(const supply_sums& more, double weight = 1) noexcept {
    for (std::size_t why = 0; why < time_by_shortage.size(); ++why) {
      time_by_shortage[why] += weight * more.time_by_shortage[why];
    }
    wait_for_queue += weight * more.wait_for_queue;
  }
};

/// How a pool's work went, beyond what pool_stats says. A task whose message failed is a failure.
struct feedback_sums {
  time_sums success_times{};  ///< Short tasks are sampled, so the count is an estimate.
  double failures = 0;
  double failure_time = 0;
  double busy_answers = 0;  ///< Of the failures, those that were a retry_after.
  supply_sums supply{};

  void add(const feedback_sums& more, double weight = 1) noexcept {
    success_times.add(more.success_times, weight);
    failures += weight * more.failures;
    failure_time += weight * more.failure_time;
    busy_answers += weight * more.busy_answers;
    supply.add(more.supply, weight);
  }
};

}  // namespace millrace::detail
