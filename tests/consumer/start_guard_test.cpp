#include "consumer/start_guard.hpp"

#include <gtest/gtest.h>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class a_start_guard : public testing::Test {
 protected:
  /// For a message of a new round.
  bool admits(std::chrono::nanoseconds late) {
    return guard.admits(turn, guard.round(), turn + late);
  }

  int misses_before_it_admits(std::chrono::nanoseconds late) {
    int misses = 0;
    while (misses < 100 && !admits(late)) {
      ++misses;
    }
    return misses;
  }

  const std::chrono::steady_clock::time_point turn{1h};
  detail::consuming::start_guard guard;
};

TEST_F(a_start_guard, admits_for_as_long_as_a_slow_rate_allows) {
  EXPECT_TRUE(guard.admits(turn, guard.round(), turn + 1s, 1s));
  EXPECT_FALSE(guard.admits(turn, guard.round(), turn + 1001ms, 1s));
}

TEST_F(a_start_guard, admits_from_the_turn_to_the_end_of_the_window) {
  EXPECT_FALSE(admits(-1ns));
  EXPECT_TRUE(admits(0ns));
  EXPECT_TRUE(admits(detail::start_window));
  EXPECT_FALSE(admits(detail::start_window + 1ns));
}

TEST_F(a_start_guard, doubles_its_tolerance_from_the_third_miss_in_a_row) {
  EXPECT_EQ(misses_before_it_admits(8 * detail::start_window), 5);
  EXPECT_TRUE(admits(8 * detail::start_window));
  EXPECT_FALSE(admits(9 * detail::start_window));
}

TEST_F(a_start_guard, is_strict_again_after_a_punctual_start) {
  EXPECT_EQ(misses_before_it_admits(30ms), 3);
  EXPECT_TRUE(admits(1ms));
  EXPECT_EQ(misses_before_it_admits(30ms), 3);
}

TEST_F(a_start_guard, counts_one_stall_once) {
  const std::uint64_t round = guard.round();
  for (int message = 0; message < 50; ++message) {
    EXPECT_FALSE(guard.admits(turn, round, turn + 30ms));
  }
  EXPECT_EQ(misses_before_it_admits(30ms), 2);
}

TEST_F(a_start_guard, stays_strict_while_some_starts_are_punctual) {
  for (int round = 0; round < 10; ++round) {
    EXPECT_FALSE(admits(30ms));
    EXPECT_FALSE(admits(30ms));
    EXPECT_TRUE(admits(1ms));
  }
}

}  // namespace
}  // namespace millrace::test
