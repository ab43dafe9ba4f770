#pragma once

#include <cstddef>
#include <optional>

#include "adaptive/failure_watch.hpp"
#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// The answer to a jump in failures. Until a success has come for each thread, each failure costs
/// the pool one, which leaves exactly those that a full service still serves. The pool then stays
/// there for long enough to see whether the failures had anything to do with its size.
class shedding {
 public:
  enum class result {
    helped,
    did_not_help,
    outage_ended,  ///< Tasks failed at once even at the least size, and no longer do.
  };

  shedding(std::size_t from, std::size_t least);

  [[nodiscard]] std::size_t threads() const { return threads_; }
  /// Since the pool stopped shrinking.
  [[nodiscard]] const outcome_counts& afterwards() const { return check_.outcomes; }
  [[nodiscard]] double busy_answers() const { return check_.busy_answers; }

  /// `round` is how long a success takes, if that is known.
  [[nodiscard]] std::optional<result> add(const period& latest, const failure_watch& usual,
                                          std::optional<double> round);

 private:
  struct check {
    outcome_counts outcomes{};
    double busy_answers = 0;
    double length = 0;
    double success_time = 0;
    double failure_time = 0;
  };

  [[nodiscard]] bool is_shrinking() const;
  [[nodiscard]] std::optional<result> judge(const failure_watch& usual,
                                            std::optional<double> round);

  std::size_t from_;
  std::size_t least_;
  std::size_t threads_;
  outcome_counts while_shrinking_;
  double since_shrinking_ = 0;
  check check_;
  bool has_met_outage_ = false;
};

}  // namespace millrace::adaptive
