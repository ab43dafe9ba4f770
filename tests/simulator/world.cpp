#include "simulator/world.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::test {

world::totals world::run(double seconds) {
  constexpr double tick = adaptive::controller::pace;
  constexpr double stall = 0.025;
  constexpr double most_waiting = 64;
  const double ticks = std::max(std::round(seconds / tick), 1.0);
  waiting_.resize(pools.size());
  totals seen;
  for (const auto end = ticks_ + static_cast<std::uint64_t>(ticks); ticks_ < end; ++ticks_) {
    const std::size_t home = pools.front().home();
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      waiting_[pool] = std::min(waiting_[pool] + (demand.value_or(HUGE_VAL) * tick), most_waiting);
      start_calls(pool);
      if (is_monitored && ticks_ % 5 == 0) {
        pools[pool].monitor();
      }
      seen.threads += static_cast<double>(pools[pool].threads()) / ticks;
    }
    seen.time_at_home += pools.front().threads() == home ? 1 / ticks : 0;
    finish_calls_until(static_cast<double>(ticks_ + 1) * tick, seen);
    stalled_ += random_.happens(downstream.way().stalls * tick / stall) ? stall : 0;
    for (virtual_pool& pool : pools) {
      pool.look(now_ + stalled_);
    }
    seen.moves += pools.front().home() != home ? 1U : 0U;
  }
  seen.successes /= ticks * tick;
  return seen;
}

void world::start_calls(std::size_t pool) {
  for (; pools[pool].has_free_thread() && waiting_[pool] >= 1; waiting_[pool] -= demand ? 1 : 0) {
    const service::reply reply = downstream.call(now_);
    calls_.push({reply.end, ++serial_, now_ + stalled_, pool, reply.how});
    pools[pool].start();
  }
  pools[pool].set_queued(static_cast<std::size_t>(waiting_[pool]));
}

void world::finish_calls_until(double time, totals& seen) {
  while (!calls_.empty() && calls_.top().end <= time) {
    const call ended = calls_.top();
    calls_.pop();
    now_ = ended.end;
    const bool could_shrink = pools[ended.pool].threads() > 1;
    const double pools_time = now_ + stalled_;
    const bool is_excused =
        pools[ended.pool].finish(pools_time, pools_time - ended.start, ended.how);
    seen.successes += ended.how == service::outcome::success ? 1 : 0;
    seen.failures += ended.how == service::outcome::success ? 0U : 1U;
    seen.excused += is_excused ? 1U : 0U;
    seen.deaths +=
        ended.how == service::outcome::overloaded && could_shrink && !is_excused ? 1U : 0U;
    start_calls(ended.pool);
  }
  now_ = time;
}

}  // namespace millrace::test
