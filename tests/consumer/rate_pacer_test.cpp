#include "consumer/rate_pacer.hpp"

#include <gtest/gtest.h>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class a_rate_pacer : public testing::Test {
 protected:
  bool follow(const rate_limit& limit, int starts_made = 0) {
    detail::rate_state pool{.rate = detail::start_rate(limit)};
    for (int made = 0; made < starts_made; ++made) {
      pool.starts.count_start(pool.rate, now);
    }
    return pacer.follow(pool);
  }

  const std::chrono::steady_clock::time_point now{1h};
  detail::consuming::rate_pacer pacer;
};

TEST_F(a_rate_pacer, sets_no_limit_without_a_rate) {
  EXPECT_FALSE(follow({}));
  EXPECT_EQ(pacer.starts_within(100ms, now), unbounded);
  EXPECT_EQ(pacer.window(1000), unbounded);
}

TEST_F(a_rate_pacer, allows_what_is_left_of_the_burst_and_what_will_be_earned) {
  EXPECT_TRUE(follow({.starts = 100, .burst = 5}));
  EXPECT_EQ(pacer.starts_within(100ms, now), 15);
  EXPECT_FALSE(follow({.starts = 100, .burst = 5}, 3));
  EXPECT_EQ(pacer.starts_within(100ms, now), 12);
}

TEST_F(a_rate_pacer, allows_nothing_until_a_slow_rate_is_about_to_open) {
  follow({.starts = 1, .per = 1min}, 1);
  EXPECT_EQ(pacer.starts_within(100ms, now + 59s), 0);
  EXPECT_EQ(pacer.starts_within(100ms, now + 59900ms), 1);
  EXPECT_EQ(pacer.starts_within(100ms, now + 1h), 1);
}

TEST_F(a_rate_pacer, widens_the_window_only_when_it_is_full_and_forgets_it_with_the_rate) {
  follow({.starts = 1, .per = 1min});
  EXPECT_EQ(pacer.window(0), 1);
  EXPECT_EQ(pacer.window(1), 2);
  EXPECT_EQ(pacer.window(2), 4);
  EXPECT_EQ(pacer.window(0), 4);
  follow({});
  EXPECT_EQ(pacer.window(0), unbounded);
}

}  // namespace
}  // namespace millrace::test
