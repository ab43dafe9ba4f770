#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace::adaptive {

struct outcome_counts {
  double successes = 0;
  double failures = 0;

  void add(const outcome_counts& more) {
    successes += more.successes;
    failures += more.failures;
  }

  [[nodiscard]] double total() const { return successes + failures; }
  [[nodiscard]] double success_share() const { return total() > 0 ? successes / total() : 1; }
};

/// Knows how many of a workload's tasks usually fail, and tells when more do than chance explains.
class failure_watch {
 public:
  /// How strongly `seen` speaks for a higher share of failures than the usual, as the logarithm of
  /// a likelihood ratio. Zero unless the share of successes is down by at least `least_fall` of it.
  [[nodiscard]] double surprise(const outcome_counts& seen, double least_fall) const {
    if (seen.success_share() >= (1 - least_fall) * usual_.success_share()) {
      return 0;
    }
    outcome_counts both = usual_;
    both.add(seen);
    return log_likelihood(usual_) + log_likelihood(seen) - log_likelihood(both);
  }

  /// It starts low, and takes a few failures to rise.
  [[nodiscard]] double usual_share() const { return usual_.failures / (usual_.total() + 100); }

  /// Follows a pool of this size. True if failures have jumped.
  [[nodiscard]] bool sees_jump(const outcome_counts& latest, double threads) {
    if (suspect_.failures + latest.failures == 0) {
      learn(latest);
      return false;
    }
    suspect_.add(latest);
    const double evidence = surprise(suspect_, 0.04);
    const bool has_jumped = suspect_.failures >= 2 && evidence >= 7;
    if (has_jumped) {
      suspect_.failures = std::min(suspect_.failures, 2.0);  // As many as chance may have sent.
    }
    if (has_jumped || evidence == 0 || suspect_.total() > std::max(4 * threads, 40.0)) {
      learn(std::exchange(suspect_, {}));
    }
    return has_jumped;
  }

  void learn(const outcome_counts& seen) {
    constexpr double memory = 500;  // Tasks.
    usual_.add(seen);
    const double kept = std::min(memory / usual_.total(), 1.0);
    usual_ = {usual_.successes * kept, usual_.failures * kept};
  }

  /// Forgets all but these.
  void start_from(const outcome_counts& seen) {
    usual_ = {};
    learn(seen);
  }

 private:
  static double log_likelihood(const outcome_counts& seen) {
    const auto term = [&](double count) {
      return count > 0 ? count * std::log(count / seen.total()) : 0;
    };
    return term(seen.successes) + term(seen.failures);
  }

  outcome_counts usual_{.successes = 20};  // Until it is known, success is expected.
  outcome_counts suspect_;                 // Since a failure, and not yet judged.
};

}  // namespace millrace::adaptive
