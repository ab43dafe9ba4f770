#include <chrono>
#include <cstddef>

#include <gtest/gtest.h>

#include <millrace/detail/map/batch_sizer.hpp>
#include <millrace/detail/map/batch_timer.hpp>
#include <millrace/detail/map/growing_count.hpp>
#include <millrace/detail/map/stream_window.hpp>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class a_batch_sizer : public testing::Test {
 protected:
  /// The size after so many batches of elements that each cost this much.
  std::size_t size_after(int batches, std::chrono::nanoseconds time, std::size_t bytes = 0) {
    for (int each = 0; each < batches; ++each) {
      const std::size_t count = sizer.size();
      sizer.record({count, time * static_cast<int>(count), bytes * count});
    }
    return sizer.size();
  }

  detail::batch_sizer sizer;
};

TEST_F(a_batch_sizer, grows_by_steps_after_a_warm_up_until_a_batch_takes_its_time) {
  EXPECT_EQ(size_after(31, 10ns), 1U);
  EXPECT_EQ(size_after(1, 10ns), 8U);
  EXPECT_EQ(size_after(1, 10ns), 64U);
  EXPECT_NEAR(static_cast<double>(size_after(10, 10ns)), 20'000, 1);
}

TEST_F(a_batch_sizer, never_batches_slow_elements) {
  EXPECT_EQ(size_after(1000, 25us), 1U);
}

TEST_F(a_batch_sizer, falls_at_once_when_elements_turn_slow_and_warms_up_anew) {
  ASSERT_GT(size_after(100, 10ns), 1U);
  EXPECT_EQ(size_after(1, 100us), 1U);
  EXPECT_EQ(size_after(31, 10ns), 1U);
}

TEST_F(a_batch_sizer, keeps_a_batch_within_its_bytes) {
  EXPECT_EQ(size_after(100, 10ns, 1024), 256U);
  EXPECT_EQ(size_after(1, 10ns, 1'000'000), 1U);
}

TEST_F(a_batch_sizer, has_a_limit_when_the_clock_sees_no_time_pass) {
  EXPECT_EQ(size_after(100, 0ns), 1U << 20);
}

TEST(a_batch_timer, lengthens_quick_laps_up_to_a_limit_and_cuts_slow_ones_at_once) {
  detail::batch_timer::clock::time_point now;
  detail::batch_timer timer(now);
  EXPECT_EQ(timer.lap(), 1U);
  for (int lap = 0; lap < 10; ++lap) {
    timer.end_lap(now += 100ns, 64);
  }
  EXPECT_EQ(timer.lap(), 64U);
  EXPECT_FALSE(timer.is_overdue());
  timer.end_lap(now + 1ms, 64);
  EXPECT_EQ(timer.lap(), 1U);
  EXPECT_TRUE(timer.is_overdue());
}

TEST(a_stream_window, grows_with_its_batches_only_by_default) {
  EXPECT_EQ((detail::stream_window{.threads = 3}.most_elements(100)), 1200U);
  EXPECT_EQ((detail::stream_window{.chosen = 50, .threads = 3}.most_elements(100)), 50U);
}

TEST(a_stream_window, that_was_chosen_leaves_four_batches_for_each_thread) {
  EXPECT_EQ((detail::stream_window{.chosen = 120, .threads = 3}.fit(100)), 10U);
  EXPECT_EQ((detail::stream_window{.chosen = 5, .threads = 3}.fit(100)), 1U);
}

TEST(a_stream_window, allows_no_batches_under_a_rate) {
  EXPECT_EQ((detail::stream_window{.threads = 3, .has_rate = true}.fit(100)), 1U);
}

TEST(a_growing_count, is_taken_unfinished_and_then_grows_no_more) {
  detail::growing_count count;
  EXPECT_TRUE(count.grow());
  EXPECT_EQ(count.take(0ns), 2U);
  EXPECT_FALSE(count.grow());
}

}  // namespace
}  // namespace millrace::test
