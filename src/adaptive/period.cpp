#include "adaptive/period.hpp"

#include <algorithm>

namespace millrace::adaptive {
namespace {

// A rate may count a task as its own while the threads are all busy too.
bool wants_a_thread(const pool_stats& now) {
  return startable(now) > 0 || (starts_a_second(now.rate) && due(now) > now.waiting_for_key &&
                                now.running >= now.threads);
}

// With little or no queue, a few timers take the places that would have fed threads. More threads
// bring more places, so those threads are not spare.
std::size_t threads_lost_to_timers(const pool_stats& now) {
  const bool lost = is_full(now) && now.delayed > now.queue_capacity && now.delayed <= now.running;
  return lost ? now.delayed - now.queue_capacity : 0;
}

}  // namespace

period period::between(const pool_stats& before, const pool_stats& after) {
  const auto rise = [&](auto field) {
    return static_cast<double>(after.*field) - static_cast<double>(before.*field);
  };
  // A pool that queues before it grows works with the threads it has.
  const bool stays_small = wants_a_thread(before) && wants_a_thread(after) &&
                           before.threads == after.threads && after.threads > 0;
  const std::size_t usable = stays_small ? after.threads : after.max_threads;
  const auto occupied = [usable](const pool_stats& then) {
    return static_cast<double>(
        std::min(then.running + startable(then) + threads_lost_to_timers(then), usable));
  };
  const double length = to_seconds(after.uptime - before.uptime);
  const double turned_away = rise(&pool_stats::refused) + rise(&pool_stats::dropped) +
                             rise(&pool_stats::diverted) + rise(&pool_stats::ran_in_caller);
  holds held = holds::at(before, usable, turned_away > 0, length / 2);
  held += holds::at(after, usable, turned_away > 0, length / 2);
  return {
      .length = length,
      .thread_time = length * static_cast<double>(usable),
      .occupied_time = length * (occupied(before) + occupied(after)) / 2,
      .run_time = to_seconds(after.run_time.total - before.run_time.total),
      .cpu_time = to_seconds(after.cpu_time - before.cpu_time),
      .queue_time = to_seconds(after.queue_wait.total - before.queue_wait.total),
      .blocked_time = to_seconds(after.blocked_time - before.blocked_time),
      .finished = rise(&pool_stats::completed) - rise(&pool_stats::ran_in_caller),
      .unserved = turned_away + rise(&pool_stats::expired) + static_cast<double>(due(after)) -
                  static_cast<double>(due(before)),
      .running_growth = rise(&pool_stats::running),
      .held = held,
      .running = static_cast<double>(after.running),
  };
}

period& period::operator+=(const period& next) {
  for (const auto field :
       {&period::length, &period::thread_time, &period::occupied_time, &period::run_time,
        &period::cpu_time, &period::queue_time, &period::blocked_time, &period::finished,
        &period::unserved, &period::running_growth}) {
    this->*field += next.*field;
  }
  held += next.held;
  outcomes.add(next.outcomes);
  running = next.running;
  return *this;
}

// A task's time is counted when it ends, so those cut by the period's edges are taken as half done.
double period::worked() const {
  const detail::time_sums& times = outcomes.success_times;
  return run_time + (running_growth * (times.count > 0 ? times.mean() : mean_run_time()) / 2);
}

double period::utilisation() const {
  // Run times miss the waits for a CPU between tasks. Snapshots see them, given enough snapshots.
  const double seen = length >= 0.5 ? occupied_time : 0;
  return thread_time > 0 ? std::min(std::max(worked(), seen) / thread_time, 1.0) : 0;
}

double period::share_of(shortage why) const {
  return has_consumer() ? outcomes.supply.time_of(why) / outcomes.supply.length() : 0;
}

// A service that refuses what it has no room for wastes at least one whole thread.
bool period::is_failing() const {
  if (outcomes.failures < std::max(3.0, 0.02 * finished)) {
    return false;
  }
  const double wasted = thread_time - (successes() > 0 ? worked() - outcomes.failure_time : 0);
  return wasted >= 0.5 * length;
}

bool period::is_at_pool_rate() const {
  return held.pool_starts > 0 && start_rate() * length >= near_a_rate * held.pool_starts;
}

bool period::is_held() const {
  const bool by_rate = held.by_rate >= length / 2 && utilisation() < kept_busy;
  const double share_of_key_rates = held.key_starts > 0 ? finished / held.key_starts : 0;
  const bool at_key_rates = held.backed_up >= length / 2 && share_of_key_rates >= near_a_rate &&
                            share_of_key_rates <= past_a_rate;
  return is_at_pool_rate() || at_key_rates || by_rate || held.by_key + held.by_time >= length / 2;
}

}  // namespace millrace::adaptive
