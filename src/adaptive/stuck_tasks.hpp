#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// Keeps tasks that hang from taking the whole pool with them. Once nothing has finished for a long
/// time, those that are running stop counting against its size, until they end.
class stuck_tasks {
 public:
  /// `silence` and `round` are in seconds: since a task last finished, and what one usually takes.
  void add(const period& latest, std::size_t size, double silence, double round) {
    since_release_ += latest.length;
    if (silence >= patience_ * round && since_release_ >= patience_ * round &&
        latest.running >= static_cast<double>(threads_for(size))) {
      count_ = latest.running;
      room_ = 1;
      since_release_ = 0;
      patience_ *= 2;
      return;
    }
    const double least_age = since_release_ + round;
    const detail::time_sums& times = latest.outcomes.success_times;
    const double old_successes = count_ > 0 && times.squares > times.total * least_age
                                     ? times.total * times.total / times.squares
                                     : 0;
    const bool failures_are_old =
        count_ > 0 && latest.outcomes.failure_time > latest.outcomes.failures * least_age;
    const double ended =
        std::round(old_successes) + (failures_are_old ? latest.outcomes.failures : 0);
    count_ = std::min(std::fdim(count_, ended), latest.running);
    room_ += latest.finished;
    patience_ = latest.finished > ended ? first_patience : patience_;
  }

  /// The threads that give the other tasks `size`. They get there by one more for each that ends,
  /// since the service may be swamped.
  [[nodiscard]] std::size_t threads_for(std::size_t size) const {
    const double others = std::min(static_cast<double>(size), room_);
    return std::max(static_cast<std::size_t>(count_ + others), size);
  }

  /// As if the stuck tasks and their threads were not there.
  [[nodiscard]] period leave_out_of(period load) const {
    load.thread_time = std::fdim(load.thread_time, count_ * load.length);
    load.occupied_time = std::fdim(load.occupied_time, count_ * load.length);
    return load;
  }

 private:
  static constexpr double first_patience = 64;  // Rounds, which is longer than most time-outs.

  double count_ = 0;
  double room_ = 0;
  double since_release_ = 0;
  double patience_ = first_patience;
};

}  // namespace millrace::adaptive
