#pragma once

#include <chrono>

#include <millrace/pool_stats.hpp>

#include "adaptive/holds.hpp"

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
  double busy_answers = 0;  ///< Tasks that the downstream turned away. `between` can't tell.

  static period between(const pool_stats& before, const pool_stats& after);
  period& operator+=(const period& next);

  [[nodiscard]] double throughput() const { return finished / length; }
  [[nodiscard]] double start_rate() const { return (finished + running_growth) / length; }
  [[nodiscard]] double mean_run_time() const { return finished > 0 ? run_time / finished : 0; }

  /// The share of the threads' time that went to tasks, from 0 to 1.
  [[nodiscard]] double utilisation() const;

  [[nodiscard]] bool is_at_pool_rate() const;

  /// Whether keys, rates or delays left nothing for one more thread to do.
  [[nodiscard]] bool is_held() const;
};

}  // namespace millrace::adaptive
