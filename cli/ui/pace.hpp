#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace millrace::cli::ui {

/// How long to rest between readings, so that they take only a share of the time.
class pace {
 public:
  using duration = std::chrono::steady_clock::duration;

  /// A `share` of 1 is for a reading whose cost is only ever a wait.
  pace(duration least_rest, double share) : least_rest_(least_rest), share_(share) {}

  [[nodiscard]] duration least_rest() const { return least_rest_; }

  /// One slow reading may have met a stall, so it takes two in a row to slow the pace.
  [[nodiscard]] duration rest_after(duration cost) {
    constexpr duration longest_rest = std::chrono::minutes(5);
    const duration usual = std::min(cost, std::exchange(last_cost_, cost).value_or(cost));
    return std::clamp(std::chrono::duration_cast<duration>(usual / share_ - usual), least_rest_,
                      longest_rest);
  }

  /// Whether the next reading is likely to be worth waiting for.
  [[nodiscard]] bool is_quicker_than(duration limit) const { return last_cost_ < limit; }

 private:
  duration least_rest_;
  double share_;
  std::optional<duration> last_cost_;
};

}  // namespace millrace::cli::ui
