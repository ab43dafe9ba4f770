#include "adaptive/period.hpp"

#include <algorithm>

namespace millrace::adaptive {

period period::between(const pool_stats& before, const pool_stats& after) {
  const auto rise = [&](auto field) {
    return static_cast<double>(after.*field) - static_cast<double>(before.*field);
  };
  // A pool that queues before it grows works with the threads it has.
  const bool stays_small =
      before.queued > 0 && after.queued > 0 && before.threads == after.threads && after.threads > 0;
  const std::size_t usable = stays_small ? after.threads : after.max_threads;
  const auto occupied = [usable](const pool_stats& then) {
    return static_cast<double>(std::min(then.running + then.queued, usable));
  };
  const double length = to_seconds(after.uptime - before.uptime);
  return {
      .length = length,
      .thread_time = length * static_cast<double>(usable),
      .occupied_time = length * (occupied(before) + occupied(after)) / 2,
      .run_time = to_seconds(after.run_time.total - before.run_time.total),
      .cpu_time = to_seconds(after.cpu_time - before.cpu_time),
      .queue_time = to_seconds(after.queue_wait.total - before.queue_wait.total),
      .blocked_time = to_seconds(after.blocked_time - before.blocked_time),
      .finished = rise(&pool_stats::completed) - rise(&pool_stats::ran_in_caller),
      .unserved = rise(&pool_stats::refused) + rise(&pool_stats::dropped) +
                  rise(&pool_stats::expired) + rise(&pool_stats::diverted) +
                  rise(&pool_stats::ran_in_caller) + rise(&pool_stats::queued),
      .running_growth = rise(&pool_stats::running),
  };
}

period& period::operator+=(const period& next) {
  for (const auto field :
       {&period::length, &period::thread_time, &period::occupied_time, &period::run_time,
        &period::cpu_time, &period::queue_time, &period::blocked_time, &period::finished,
        &period::unserved, &period::running_growth}) {
    this->*field += next.*field;
  }
  return *this;
}

// A task's time is counted when it ends, so those cut by the period's edges are taken as half done.
double period::utilisation() const {
  const double worked = run_time + (running_growth * mean_run_time() / 2);
  // Run times miss the waits for a CPU between tasks. Snapshots see them, given enough snapshots.
  const double seen = length >= 0.5 ? occupied_time : 0;
  return thread_time > 0 ? std::min(std::max(worked, seen) / thread_time, 1.0) : 0;
}

}  // namespace millrace::adaptive
