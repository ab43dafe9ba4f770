#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// Joins a controller's looks at a pool into batches of about one task for each thread, and leaves
/// out the tasks that straddle a change of size.
class batcher {
 public:
  static constexpr double shortest = 0.018;  // Seconds.

  /// `least_wait` is in seconds.
  void change_size(std::size_t from, std::size_t to, double least_wait = 0) {
    to_wait_ = least_wait;
    threads_ = static_cast<double>(to);
    to_skip_ = static_cast<double>(std::max(from, to));
    gathered_ = {};
    silence_ = 0;
  }

  /// `round` is how long a task takes, if that is known.
  [[nodiscard]] std::optional<period> add(const period& latest, std::optional<double> round) {
    const bool began_idle = latest.running - latest.running_growth <= 0;
    silence_ = latest.finished > 0 || began_idle ? 0 : silence_ + latest.length;
    if (is_settling()) {
      to_skip_ -= latest.finished;
      to_wait_ -= latest.length;
      return std::nullopt;
    }
    gathered_ += latest;
    // A pool that has all but stopped would take too long to finish a task for each thread.
    const bool is_overdue = round && gathered_.length >= 2 * *round;
    if (gathered_.length < std::max(shortest, round.value_or(0) / 2) || latest.finished == 0 ||
        gathered_.finished < std::max(is_overdue ? 0 : threads_, 2.0)) {
      return std::nullopt;
    }
    return std::exchange(gathered_, {});
  }

  [[nodiscard]] bool is_settling() const { return to_skip_ > 0 || to_wait_ > 0; }
  /// For how many seconds tasks have run at this size, and none has finished.
  [[nodiscard]] double silence() const { return silence_; }

 private:
  double threads_ = 1;
  double to_skip_ = 0;
  double to_wait_ = 0;
  double silence_ = 0;
  period gathered_;
};

}  // namespace millrace::adaptive
