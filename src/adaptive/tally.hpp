#pragma once

#include <algorithm>
#include <cmath>

#include "adaptive/period.hpp"
#include "pool/feedback_sums.hpp"

namespace millrace::adaptive {

/// What a pool got done at one size: the part of a period by which sizes are compared.
struct tally {
  double length = 0;
  double occupied_time = 0;
  double successes = 0;
  double failure_time = 0;
  double failures = 0;
  detail::time_sums times{};  ///< Of the successes.
  double batches = 0;

  static tally of_batch(const period& load) {
    return {.length = load.length,
            .occupied_time = load.occupied_time,
            .successes = load.successes(),
            .failure_time = load.outcomes.failure_time,
            .failures = load.outcomes.failures,
            .times = load.outcomes.success_times,
            .batches = 1};
  }

  void add(const tally& more, double weight = 1) {
    for (const auto field : {&tally::length, &tally::occupied_time, &tally::successes,
                             &tally::failure_time, &tally::failures, &tally::batches}) {
      this->*field += weight * more.*field;
    }
    times.add(more.times, weight);
  }

  /// Scales everything down to at most this many batches, so that what is added next counts.
  void fade_to(double most_batches) {
    if (batches > most_batches) {
      add(tally(*this), (most_batches / batches) - 1);
    }
  }

  /// As if every task had taken this many times as long.
  void stretch(double factor) {
    length *= factor;
    occupied_time *= factor;
    failure_time *= factor;
    const double shift = std::log(factor);
    times = {
        .count = times.count,
        .total = times.total * factor,
        .squares = times.squares * factor * factor,
        .logs = times.logs + (times.count * shift),
        .squared_logs = times.squared_logs + (shift * ((2 * times.logs) + (times.count * shift)))};
  }

  [[nodiscard]] bool has_times() const { return times.count >= 0.5 && times.total > 0; }
  /// Never zero, so that it has a logarithm.
  [[nodiscard]] double count() const { return std::max(successes, 0.5); }
  [[nodiscard]] double rate() const { return count() / length; }
  [[nodiscard]] double occupancy() const { return std::max(occupied_time / length, 0.01); }
  /// The threads' time for each success.
  [[nodiscard]] double cost() const { return occupancy() / rate(); }
  /// The share of the tasks' time that went to failures. Requires times.
  [[nodiscard]] double waste() const { return failure_time / (failure_time + times.total); }
};

}  // namespace millrace::adaptive
