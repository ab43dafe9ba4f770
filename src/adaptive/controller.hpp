#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>

#include "adaptive/batcher.hpp"
#include "adaptive/failure_watch.hpp"
#include "adaptive/finding_log.hpp"
#include "adaptive/latency_watch.hpp"
#include "adaptive/noise.hpp"
#include "adaptive/overload_record.hpp"
#include "adaptive/period.hpp"
#include "adaptive/shedding.hpp"
#include "adaptive/stuck_tasks.hpp"
#include "adaptive/tally.hpp"
#include "adaptive/trial.hpp"
#include "adaptive/trial_plan.hpp"

namespace millrace::adaptive {

/// Searches for the number of threads past which successes stop rising, and follows it.
///
///                    a trial is due              failures jump
///          on trial <--------------- at home -----------------> shedding
///                   ---------------> |     ^ <-----------------
///             it moves, or it stays  +-----+  it helped, or the size is restored
///                               tasks slow down or stop:
///                               home is cut to what is served
///
/// It has no clock and no thread: it knows only the periods that it is given. It should be given
/// one every `pace` seconds, and one at each failure.
class controller {
 public:
  static constexpr double pace = 0.01;

  controller(size_range limits, std::size_t first);

  /// The pool has spent `seen` at threads(). `wall_time` is in seconds, on a clock that workers
  /// share.
  void advance(const period& seen, double wall_time);

  /// What the pool's max_threads should be now.
  [[nodiscard]] std::size_t threads() const {
    return std::min(stuck_.threads_for(threads_), limits_.most);
  }
  [[nodiscard]] std::size_t home() const { return home_; }

  /// Whether the search may be why a task has just failed, after `length` seconds.
  [[nodiscard]] bool may_have_failed(double length, bool ran_alone) const;
  [[nodiscard]] detail::size_finding finding() const { return findings_.latest(); }

 private:
  /// A trial from its start until the pool has settled at home again.
  struct excursion {
    double length = 0;
    double successes = 0;
    /// The most of its time that it can have wasted, unless it may have left tasks stuck.
    std::optional<double> most_waste{};
  };

  void stay_home(const period& latest);
  [[nodiscard]] bool end_excursion(const excursion& past, const std::optional<period>& batch);
  void measure_home(const period& load);
  void answer(const latency_watch::change& change);
  void take_turn(joint_trials::turn turn);
  void begin_trial_if_due(std::optional<joint_trials::turn> turn = {});
  void continue_trial(const period& latest);
  void end_trial(trial ended, trial::result result);
  void begin_shedding();
  void continue_shedding(shedding& present, const period& latest);
  void cut_to(double size);
  void start_afresh_at(std::size_t size);
  void go_to(std::size_t size);

  [[nodiscard]] outcome_counts fresh_outcomes(const period& latest) const;
  [[nodiscard]] bool is_stale(const period& batch) const;
  [[nodiscard]] bool is_recovering() const;
  [[nodiscard]] bool has_stalled() const;
  [[nodiscard]] bool can_cut_a_stall() const;
  [[nodiscard]] double round() const;

  size_range limits_;
  std::size_t home_;
  std::size_t threads_;
  // At most one of these two. With neither, the pool is at home.
  std::optional<trial> trial_;
  std::optional<shedding> shedding_;

  batcher batches_;
  tally at_home_;
  tally last_batch_;                 // Empty unless it came right before, at the same size.
  std::optional<double> task_time_;  // The mean for a success at home, when that was last known.
  double held_ = 0;  // The share of recent batches in which keys, rates or delays held work back.

  noise noise_;
  noise usual_noise_;  // As of the last ordinary batch. The onset of a change is not noise.
  failure_watch failures_;
  failure_watch busy_answers_;
  overload_record overloads_;
  latency_watch latency_;
  trial_plan plan_;
  joint_trials joint_;
  stuck_tasks stuck_;
  finding_log findings_;

  std::optional<excursion> excursion_;
  bool was_cut_ = false;     // And no batch has been measured since.
  double since_change_ = 0;  // Seconds since the size changed, or a trial was accepted.
  bool has_shrunk_ = false;  // In that change.
};

}  // namespace millrace::adaptive
