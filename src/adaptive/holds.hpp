#pragma once

#include <cstddef>
#include <optional>

#include <millrace/pool_stats.hpp>

namespace millrace::adaptive {

/// Empty if there is no limit.
[[nodiscard]] std::optional<double> starts_a_second(const rate_limit& rate);

/// The queued tasks whose time has come.
[[nodiscard]] std::size_t due(const pool_stats& now);

/// The queued tasks that free threads would start at once.
[[nodiscard]] std::size_t startable(const pool_stats& now);

/// Whether tasks and permits hold every place.
[[nodiscard]] bool is_full(const pool_stats& now);

/// How keys, rates and delays held a pool's tasks back over a stretch of time, judging by
/// snapshots. Every field is a sum over that time, in seconds or in a count times seconds.
struct holds {
  // The time for which each of the three, and not the threads, kept tasks from starting.
  double by_key = 0;
  double by_rate = 0;
  double by_time = 0;

  // The tasks that waited for each.
  double behind_key = 0;
  double behind_rate = 0;
  double delayed = 0;

  /// The time for which some key had more work than it could run, whatever the threads did.
  double backed_up = 0;
  double side_by_side = 0;  ///< In that time, the tasks that keys let run at once.
  double keys = 0;          ///< In that time.
  double key_starts = 0;    ///< In that time, what the rates of all keys allowed together.

  double pool_starts = 0;  ///< What the pool's rate allowed; 0 without one.

  /// As if the pool had stayed as it is `now` for `seconds`, with `threads` to use. `turned_away`
  /// says that a task found no place around then.
  static holds at(const pool_stats& now, std::size_t threads, bool turned_away, double seconds);
  holds& operator+=(const holds& next);
};

}  // namespace millrace::adaptive
