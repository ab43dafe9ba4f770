#include "pool/rate_limiter.hpp"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <random>
#include <vector>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

using namespace std::chrono_literals;

constexpr port::time_point some_time{1000h};

TEST(rate_limiter, no_span_has_more_starts_than_the_rate_allows_whatever_the_stalls) {
  for (const rate_limit limit :
       {rate_limit{3, 1s, 1}, rate_limit{7, 1ms, 5}, rate_limit{50, 1min, 50}}) {
    const start_rate rate(limit);
    std::mt19937 random(static_cast<unsigned>(limit.burst));
    rate_limiter limiter;
    std::vector<port::time_point> starts{some_time};
    limiter.count_start(rate, some_time);
    while (starts.size() < 500) {
      const auto stall = random() % 20 == 0 ? rate.spacing * static_cast<int>(random() % 80) : 0ns;
      starts.push_back(std::max(starts.back() + stall, limiter.opens_at(rate)));
      limiter.count_start(rate, starts.back());
    }
    for (std::size_t first = 0; first < starts.size(); ++first) {
      for (std::size_t last = first + limit.burst; last < starts.size(); ++last) {
        const auto beyond_burst = static_cast<std::int64_t>(last - first + 1 - limit.burst);
        ASSERT_LE(beyond_burst * limit.per.length(),
                  (starts[last] - starts[first]) * static_cast<std::int64_t>(*limit.starts));
      }
    }
  }
}

TEST(rate_limiter, makes_up_for_late_starts_as_far_as_its_burst) {
  const start_rate rate({.starts = 1000, .burst = 3});
  rate_limiter limiter;
  EXPECT_EQ(limiter.available(rate, some_time), 3);
  port::time_point now = some_time;
  for (int i = 0; i < 1003; ++i) {
    now = limiter.opens_at(rate) > now ? limiter.opens_at(rate) + 1500us : now;
    limiter.count_start(rate, now);
  }
  EXPECT_LE(now - some_time, 1002ms);
  EXPECT_EQ(limiter.available(rate, now + 1h), 3);
}

TEST(rate_limiter, a_new_rate_keeps_what_is_owed_at_its_own_spacing) {
  const start_rate slow({.starts = 1, .per = 1h});
  const start_rate fast({.starts = 10});
  rate_limiter limiter;
  limiter.count_start(slow, some_time);
  limiter.change_rate(slow, slow, some_time + 1min);
  EXPECT_EQ(limiter.opens_at(slow), some_time + 1h);
  limiter.change_rate(slow, fast, some_time + 30min);
  EXPECT_EQ(limiter.opens_at(fast), some_time + 30min + 50ms);
  limiter.change_rate(fast, slow, some_time + 30min);
  EXPECT_EQ(limiter.opens_at(slow), some_time + 1h);
  limiter.change_rate(slow, {}, some_time + 30min);
  EXPECT_TRUE(limiter.is_full(some_time + 30min));
}

TEST(rate_limiter, extreme_limits_do_not_overflow) {
  for (const rate_limit limit :
       {rate_limit{1, 24h * 365 * 99, unbounded}, rate_limit{unbounded - 1, 1ns, unbounded}}) {
    const start_rate rate(limit);
    rate_limiter limiter;
    EXPECT_TRUE(rate);
    EXPECT_LE(limiter.opens_at(rate), some_time);
    limiter.count_start(rate, some_time);
    EXPECT_FALSE(limiter.is_full(some_time));
  }
}

}  // namespace
}  // namespace millrace::detail
