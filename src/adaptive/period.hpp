#pragma once

#include <chrono>

#include <millrace/pool_stats.hpp>

namespace millrace::adaptive {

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
  double unserved = 0;        ///< Tasks that were turned away, or that the queue grew by.
  double running_growth = 0;  ///< Tasks running at the end, less those at the start.

  static period between(const pool_stats& before, const pool_stats& after);
  period& operator+=(const period& next);

  [[nodiscard]] double throughput() const { return finished / length; }
  [[nodiscard]] double mean_run_time() const { return finished > 0 ? run_time / finished : 0; }

  /// The share of the threads' time that went to tasks, from 0 to 1.
  [[nodiscard]] double utilisation() const;
};

}  // namespace millrace::adaptive
