#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <vector>

namespace millrace::cli::ui {

/// The last few minutes of one figure.
class history {
 public:
  using clock = std::chrono::steady_clock;

  static constexpr std::chrono::seconds span{300};

  struct point {
    clock::time_point time;
    std::optional<double> value;  ///< Empty if it could not be read.
  };

  /// Times must not go back.
  void add(clock::time_point time, std::optional<double> value);

  [[nodiscard]] const std::deque<point>& points() const { return points_; }

  /// For a running total: how much it rose in a second, at each point.
  [[nodiscard]] std::vector<point> rates() const;

  /// For a level: how much it has lately been changing in a second. It looks back only as far as
  /// it must to see a clear change, so it follows a busy queue quickly and a slow one steadily.
  [[nodiscard]] std::optional<double> trend() const;

 private:
  /// The latest point that is `length` or more before the one at `index`, or failing that the
  /// earliest. It does not look across a gap.
  [[nodiscard]] const point& earlier(std::size_t index, clock::duration length) const;

  std::deque<point> points_;
};

}  // namespace millrace::cli::ui
