#include "adaptive/shedding.hpp"

#include <algorithm>

namespace millrace::adaptive {

shedding::shedding(std::size_t from, std::size_t least)
    : from_(from), least_(least), threads_(std::max(from - 1, least)) {
  while_shrinking_.failures = threads_ == least_ ? 1 : 0;
}

std::optional<shedding::result> shedding::add(const period& latest, const failure_watch& usual,
                                              std::optional<double> round) {
  const outcome_counts outcomes{latest.successes(), latest.outcomes.failures};
  if (is_shrinking() || (latest.outcomes.busy_answers > 0 && threads_ > least_)) {
    while_shrinking_.add(outcomes);
    // A consumer pauses after a busy answer, so few come even if every task would get one.
    const bool is_all_busy = latest.outcomes.busy_answers > 0 && while_shrinking_.successes == 0;
    const std::size_t shed =
        std::max(static_cast<std::size_t>(outcomes.failures), is_all_busy ? threads_ / 4 : 0);
    threads_ -= std::min(shed, threads_ - least_);
    since_shrinking_ = 0;
    check_ = {};
    return std::nullopt;
  }
  since_shrinking_ += latest.length;
  check_.length += latest.length;
  // A task that began while the pool was larger says nothing of this size.
  const double success_time = latest.outcomes.success_times.total;
  if (latest.outcomes.failure_time + success_time > outcomes.total() * since_shrinking_) {
    return std::nullopt;
  }
  check_.outcomes.add(outcomes);
  check_.busy_answers += latest.outcomes.busy_answers;
  check_.success_time += success_time;
  check_.failure_time += latest.outcomes.failure_time;
  return judge(usual, round);
}

bool shedding::is_shrinking() const {
  return threads_ > least_ && while_shrinking_.successes < static_cast<double>(from_);
}

std::optional<shedding::result> shedding::judge(const failure_watch& usual,
                                                std::optional<double> round) {
  const outcome_counts& seen = check_.outcomes;
  // Enough that several would have failed, had they gone on as they were.
  const double enough = 4 * (while_shrinking_.total() + 1) / (while_shrinking_.failures + 1);
  if (seen.total() < std::max(2 * static_cast<double>(threads_), enough)) {
    return std::nullopt;
  }
  const double before = 1 - while_shrinking_.success_share();
  const double now = 1 - seen.success_share();
  if (now <= before / 3 || (usual.surprise(seen, 0.04) < 2 && now < 0.7 * before)) {
    return has_met_outage_ ? result::outage_ended : result::helped;
  }
  if (now > 0.9 && threads_ > least_) {
    while_shrinking_ = {};
    return std::nullopt;
  }
  if (check_.length < 3 * round.value_or(0.05)) {
    return std::nullopt;
  }
  // While the threads do little but fail at once or hear that it is busy, more of them would only
  // use up more tasks.
  const bool fail_at_once = check_.failure_time / seen.failures < round.value_or(0.04) / 4 &&
                            check_.success_time < check_.failure_time;
  if (now > 0.5 && (fail_at_once || check_.busy_answers > 0)) {
    has_met_outage_ = true;
    check_ = {};
    return std::nullopt;
  }
  return result::did_not_help;
}

}  // namespace millrace::adaptive
