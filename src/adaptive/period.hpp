#pragma once

#include <chrono>

#include <millrace/pool_stats.hpp>

#include "adaptive/holds.hpp"
#include "pool/feedback_sums.hpp"

namespace millrace::adaptive {

// Threads that work this share of their time are kept busy; under `mostly_idle`, they are not.
inline constexpr double kept_busy = 0.8;
inline constexpr double mostly_idle = 0.6;

// A pool that uses this share of a rate has little to gain short of raising it.
inline constexpr double near_a_rate = 0.9;
// Starts at this multiple of a rate can't all have been subject to it.
inline constexpr double past_a_rate = 1.25;

inline double to_seconds(std::chrono::duration<double> time) {
  return time.count();
}

/// What a pool did over a stretch of time. Every field is a sum, so periods can be joined. Times
/// are in seconds.
struct period {
  double length = 0;
  double thread_time = 0;    ///< What the threads that the pool may use could have worked.
  double occupied_time = 0;  ///< The part of it that had a task, judging by the snapshots alone.
  double run_time = 0;
  double cpu_time = 0;
  double queue_time = 0;
  double blocked_time = 0;
  double finished = 0;        ///< Tasks that workers ran.
  double unserved = 0;        ///< Tasks that were turned away, or that the due ones grew by.
  double running_growth = 0;  ///< Tasks running at the end, less those at the start.
  holds held{};
  detail::feedback_sums outcomes{};  ///< `between` can't tell these.
  double running = 0;                ///< Tasks running at the end. It alone is no sum.

  static period between(const pool_stats& before, const pool_stats& after);
  period& operator+=(const period& next);

  [[nodiscard]] double successes() const { return finished - outcomes.failures; }
  [[nodiscard]] double throughput() const { return finished / length; }
  [[nodiscard]] double start_rate() const { return (finished + running_growth) / length; }
  [[nodiscard]] double mean_run_time() const { return finished > 0 ? run_time / finished : 0; }

  /// The threads' time that went to tasks, by their own times.
  [[nodiscard]] double worked() const;
  /// The share of the threads' time that went to tasks, from 0 to 1.
  [[nodiscard]] double utilisation() const;

  /// Whether so many tasks failed that load may be why.
  [[nodiscard]] bool is_failing() const;

  [[nodiscard]] bool has_consumer() const { return outcomes.supply.length() > 0; }
  /// The share of the time for which a consumer's queue was in this state. 0 with no consumer.
  [[nodiscard]] double share_of(shortage why) const;

  [[nodiscard]] bool is_at_pool_rate() const;

  /// Whether keys, rates or delays left nothing for one more thread to do.
  [[nodiscard]] bool is_held() const;
};

}  // namespace millrace::adaptive
