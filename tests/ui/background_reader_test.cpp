#include "ui/background_reader.hpp"

#include <atomic>
#include <stdexcept>

#include <gmock/gmock.h>

#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using cli::ui::background_reader;
using cli::ui::pace;

TEST(reading_pace, keeps_costly_readings_to_their_share_of_the_time) {
  EXPECT_EQ(pace(1s, 0.125).rest_after(1ms), 1s);
  EXPECT_EQ(pace(1s, 0.125).rest_after(2s), 14s);
  EXPECT_EQ(pace(1s, 0.125).rest_after(1h), 5min);
  EXPECT_EQ(pace(1s, 1).rest_after(1min), 1s);
}

TEST(reading_pace, is_not_slowed_by_one_stall) {
  pace timing(1s, 0.125);
  EXPECT_EQ(timing.rest_after(1ms), 1s);
  EXPECT_EQ(timing.rest_after(3s), 1s);
  EXPECT_EQ(timing.rest_after(2s), 14s);
  EXPECT_EQ(timing.rest_after(1ms), 1s);
}

TEST(background_reading, is_made_once_for_all_who_ask_until_the_queue_is_changed) {
  std::atomic<int> reads = 0;
  background_reader<int> reader([&] { return ++reads; }, pace(5min, 1), 1h);
  ASSERT_TRUE(eventually([&] { return reader.latest().value == 1; }));
  for (int ask = 0; ask < 1000; ++ask) {
    ASSERT_EQ(reader.latest().value, 1);
  }
  reader.invalidate();
  EXPECT_TRUE(eventually([&] { return reader.latest().value == 2; }));
}

TEST(background_reading, that_hangs_holds_nobody_up_and_is_repeated_after_a_change_meanwhile) {
  gate queue_answers;
  int reads = 0;
  background_reader<int> reader(
      [&] {
        queue_answers.pass();
        return ++reads;
      },
      pace(5min, 1), 1h);
  ASSERT_TRUE(queue_answers.holds(1));
  reader.invalidate();
  const auto meanwhile = reader.latest();
  queue_answers.open();
  EXPECT_EQ(meanwhile.value, std::nullopt);
  EXPECT_GT(meanwhile.waited, 0s);
  EXPECT_TRUE(eventually([&] { return reader.latest().value == 2; }));
}

TEST(background_reading, that_fails_keeps_the_last_value_and_is_tried_again) {
  std::atomic<bool> is_down = false;
  background_reader<int> reader([&] { return is_down ? throw std::runtime_error("down") : 7; },
                                pace(1ms, 1), 1h);
  ASSERT_TRUE(eventually([&] { return reader.latest().value == 7; }));
  is_down = true;
  ASSERT_TRUE(eventually([&] { return reader.latest().error == "down"; }));
  EXPECT_EQ(reader.latest().value, 7);
  is_down = false;
  EXPECT_TRUE(eventually([&] { return reader.latest().error.empty(); }));
}

// A second reader, which is always wanted, serves as the clock.
TEST(background_reading, rests_while_nobody_asks) {
  std::atomic<int> reads = 0;
  background_reader<int> reader([&] { return ++reads; }, pace(1ms, 1), 20ms);
  tally ticks;
  const background_reader<int> ticker([&] { return ticks.add(), 0; }, pace(1ms, 1), 1h);
  ASSERT_TRUE(ticks.reaches(200));
  const int before = reads;
  EXPECT_LE(before, 21);
  EXPECT_TRUE(eventually([&] { return reader.latest().value > before; }));
}

}  // namespace
}  // namespace millrace::test
