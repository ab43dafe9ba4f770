#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <millrace/detail/map/batch_sizer.hpp>

namespace millrace::detail {

/// Times a loop whose steps may cost far less than a look at the clock. The loop goes in laps of a
/// few microseconds. The first is one step, so a loop that is slow from its start is seen at once.
class batch_timer {
 public:
  using clock = std::chrono::steady_clock;

  /// A batch that takes this long was sized for other elements than it got.
  static constexpr std::chrono::microseconds overdue = 4 * batch_sizer::batch_time;
  /// The most steps that can turn slow unnoticed, in a loop that no other thread watches.
  static constexpr std::size_t short_lap = 64;
  static constexpr std::size_t long_lap = 16384;

  explicit batch_timer(clock::time_point start) noexcept : start_(start), last_(start) {}

  /// How many steps to take before the next end_lap.
  [[nodiscard]] std::size_t lap() const noexcept { return lap_; }
  [[nodiscard]] std::chrono::nanoseconds elapsed() const noexcept { return last_ - start_; }
  [[nodiscard]] bool is_overdue() const noexcept { return elapsed() > overdue; }

  void end_lap(clock::time_point now, std::size_t longest) noexcept {
    const clock::duration taken = now - last_;
    last_ = now;
    if (taken < lap_time) {
      lap_ *= 2;
    } else {
      lap_ /= static_cast<std::size_t>(taken / lap_time);
    }
    lap_ = std::clamp<std::size_t>(lap_, 1, longest);
  }

 private:
  static constexpr std::chrono::microseconds lap_time{2};

  clock::time_point start_;
  clock::time_point last_;
  std::size_t lap_ = 1;
};

}  // namespace millrace::detail
