#pragma once

#include <cstddef>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// Tasks finished at one number of threads.
struct tally {
  double tasks = 0;
  double seconds = 0;
  double batches = 0;
};

/// The state of a search for the number of threads past which throughput stops rising.
///
/// The pool has a home size. Now and then it visits a neighbouring size, for just long enough to
/// tell a difference from noise, and moves there if that is better. Moving up takes more of a gain
/// than moving down would give away, so two sizes can't each be better than the other, and the
/// search settles.
///
/// A busy answer from the downstream overrides all that: the pool shrinks, and the batch is not
/// measured, since quick refusals would pass for throughput.
struct controller {
  std::size_t least = 1;
  std::size_t most = 1;
  std::size_t home = 1;
  /// What the pool's max_threads should be now: home, or the size on trial.
  std::size_t threads = home;

  /// The next trial, or the present one, is of home times this.
  double step = 2;
  /// Batches to spend at home before the next trial.
  double rest = 0;
  /// Time spent on trial since home last moved or rested, in batches at home.
  double away = 0;
  /// Whether a failed small step is followed at once by one the other way.
  bool other_way_next = true;
  /// Rests since home last moved.
  unsigned rests = 0;
  /// The share of recent batches in which keys, rates or delays had no work for another thread.
  double held = 0;
  /// Busy answers in the next batch are to the size before, and will not count.
  bool has_backed_off = false;

  period gathering{};     ///< The batch that is not yet complete.
  bool unsettled = true;  ///< That batch has tasks from another size, and will not count.
  tally at_home{};
  tally recent{};      ///< On trial, or at home and not yet compared with at_home.
  tally last_batch{};  ///< Empty unless it came right before, at the same size.

  /// The variance of a count of finished tasks over its mean: 0 for clockwork, 1 for chance.
  double dispersion = 0.5;
  double dispersion_samples = 1;
};

/// The state after the pool has spent `latest` at `state.threads`. A pure function.
[[nodiscard]] controller advance(controller state, const period& latest);

}  // namespace millrace::adaptive
