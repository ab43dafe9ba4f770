#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include "queues/postgres/connection.hpp"
#include "queues/shared_rate.hpp"
#include "queues/shortage_rule.hpp"

namespace millrace::detail::postgres {

/// Answers subscription::why_short. The question steps over dead rows, of which there may be
/// millions, so it gets a fiftieth of the worker's time and the last answer serves in between.
///
/// Thread safety: one thread at a time.
class supply_probe {
 public:
  [[nodiscard]] shortage why_short(connection& link, const std::string& queue) {
    const clock::time_point began = clock::now();
    if (began < earned_at_ - burst * share) {
      return answer_;
    }
    const answer facts = link.run_prepared(
        "SELECT has_runnable, behind_key, delayed, is_paused, is_at_concurrency, is_at_rate"
        " FROM millrace.supply($1, $2, $3)",
        {queue, as_bigint(supply_facts::many),
         std::chrono::nanoseconds(shared_rate::horizon).count()});
    earned_at_ = std::max(earned_at_, began) + (clock::now() - began) * share;
    answer_ = shortage_of({.has_runnable = facts[0].flag(),
                           .behind_key = facts[1].count(),
                           .delayed = facts[2].count(),
                           .is_paused = facts[3].flag(),
                           .is_at_concurrency = facts[4].flag(),
                           .is_at_rate = facts[5].flag()});
    return answer_;
  }

 private:
  using clock = std::chrono::steady_clock;

  static constexpr int share = 50;
  static constexpr std::chrono::seconds burst{1};

  clock::time_point earned_at_;  // When the time that it has spent will have been earned.
  shortage answer_ = shortage::unknown;
};

}  // namespace millrace::detail::postgres
