#pragma once

#include <cstddef>
#include <numbers>
#include <optional>

#include "adaptive/harm_limit.hpp"
#include "adaptive/joint_trials.hpp"
#include "adaptive/trial.hpp"

namespace millrace::adaptive {

struct size_range {
  std::size_t least = 1;
  std::size_t most = 1;
};

/// Chooses which size to try next, and when. Steps are logarithms of ratios, and waits are in
/// rounds: the time that a task takes.
///
/// Steps widen while they pay, and the wait after a failed trial is in proportion to what it cost.
class trial_plan {
 public:
  struct situation {
    std::size_t home = 1;
    double dispersion = 0;                ///< Of the measurements, for each task.
    std::optional<double> unexplained{};  ///< As latency_watch says.
    bool may_grow = true;
    bool is_shared = false;
    std::optional<joint_trials::turn> turn{};
  };

  explicit trial_plan(size_range limits) : limits_(limits) {}

  void pass(double rounds);

  /// The trial that is due, if any.
  [[nodiscard]] std::optional<trial> next(const situation& now);

  void conclude(const trial& ended, trial::result result);
  /// The trial that was last concluded has cost this many rounds of work, its aftermath included.
  void charge(double rounds);

  /// The workload has changed, so trials are due in both directions.
  void start_afresh();

  void record_cut(std::size_t from, std::size_t to);
  /// The latest cut was needless, so the next trial is of the size before it.
  void undo_cut();

  harm_limit harm;

 private:
  static constexpr double leap = std::numbers::ln2;

  struct direction {
    double step = 0;  ///< Zero for the smallest that stands out from noise.
    double wait = 0;
    unsigned misses = 0;
  };
  enum class debtor { nobody, up, down, harm };

  [[nodiscard]] double step_after(unsigned misses) const;
  void conclude_up(const trial& ended, trial::result result);
  void conclude_down(const trial& ended, trial::result result);
  static void rest(direction& missed);

  size_range limits_;
  direction up_{.step = leap};
  direction down_{.step = leap};  // The first size may be far too large.
  double small_step_ = 0;         // As of the latest trial.
  std::size_t turned_back_ = 0;  // The size of the latest failed trial upwards, until it is passed.
  double last_yield_ = 0.4;      // Of the latest move upwards.
  std::size_t cut_from_ = 0;
  harm_limit harm_before_cut_;
  bool is_undoing_cut_ = false;
  debtor to_charge_ = debtor::nobody;
};

}  // namespace millrace::adaptive
