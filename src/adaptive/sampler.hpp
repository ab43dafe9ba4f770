#pragma once

#include <algorithm>
#include <utility>

#include <millrace/pool_stats.hpp>

#include "adaptive/period.hpp"
#include "pool/feedback_sums.hpp"

namespace millrace::adaptive {

/// A pool at one moment. `stats` must not be the newer of the two.
struct reading {
  pool_stats stats{};
  detail::feedback_sums outcomes{};
};

/// Turns a series of readings into the periods between them.
class sampler {
 public:
  explicit sampler(const reading& first) : latest_(first) {}

  [[nodiscard]] const pool_stats& latest() const { return latest_.stats; }

  [[nodiscard]] period take(const reading& next) {
    period load = period::between(latest_.stats, next.stats);
    load.outcomes = next.outcomes;
    load.outcomes.add(latest_.outcomes, -1);
    // A failure is reported before its task has finished, and must not then pass for a success.
    const double successes = load.finished - load.outcomes.failures - unfinished_failures_;
    unfinished_failures_ = std::max(-successes, 0.0);
    load.finished = std::max(successes, 0.0) + load.outcomes.failures;
    latest_ = next;
    return load;
  }

 private:
  reading latest_;
  double unfinished_failures_ = 0;
};

}  // namespace millrace::adaptive
