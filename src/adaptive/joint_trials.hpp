#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace millrace::adaptive {

/// Times trials by the wall clock, so that workers which share a service make them together.
///
/// Alone, each would find that more threads win it a larger share, and all would grow without end.
/// Together they measure the service itself. They need no contact: they see the same task time, and
/// so choose the same cycle. To a worker that has the service to itself, the moment is as good as
/// any.
class joint_trials {
 public:
  enum class turn { down, up };

  /// The turn that has come since the last call, if any. Both are in seconds.
  [[nodiscard]] std::optional<turn> pass(double wall_time, double round) {
    const double before = std::exchange(last_time_, wall_time);
    const double rounds = std::max(wall_time - before, 0.0) / round;  // The clock may be set back.
    confirmed_for_ -= rounds;
    shared_for_ -= rounds;
    // A power of two, so that workers which disagree still meet at every other turn down.
    const double cycle = std::exp2(std::ceil(std::log2(shortest_cycle * round)));
    const auto has_passed = [&](double phase) {
      return std::floor((wall_time / cycle) - phase) > std::floor((before / cycle) - phase);
    };
    if ((turns_owed_ > 0 || is_shared()) && has_passed(0)) {
      turns_owed_ -= turns_owed_ > 0 ? 1 : 0;
      return turn::down;
    }
    return is_shared() && has_passed(0.625) ? std::optional(turn::up) : std::nullopt;
  }

  /// Tasks have slowed in a way that another worker may have a part in.
  void suspect() { turns_owed_ = 2; }
  /// A turn down has cost nothing. Once may be chance, or a fall in capacity.
  void confirm() {
    shared_for_ = std::exchange(confirmed_for_, 300) > 0 || is_shared() ? 1000 : 0;
    suspect();
  }

  /// If so, the pool should try a larger size only in its turn.
  [[nodiscard]] bool is_shared() const { return shared_for_ > 0; }

 private:
  static constexpr double shortest_cycle = 24;  // Rounds.

  double last_time_ = 0;
  int turns_owed_ = 0;
  // In rounds.
  double confirmed_for_ = 0;
  double shared_for_ = 0;
};

}  // namespace millrace::adaptive
