#include "consumer/busy_pause.hpp"

#include <gtest/gtest.h>

#include "consumer/held_messages.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class a_busy_pause : public testing::Test {
 protected:
  held_message take() {
    held_message taken{.has_started = true};
    pause.record_taken(taken);
    return taken;
  }

  static held_message take_back(message_list& round) {
    held_message last = std::move(round.back());
    round.pop_back();
    return last;
  }

  /// Returns the length of the pause, and lets it pass.
  std::chrono::nanoseconds refuse(held_message taken, interval delay, bool queue_defers = true) {
    taken.busy_for = delay;
    pause.record_busy(taken, queue_defers, now);
    const auto before = std::exchange(now, std::max(now, pause.ends()));
    return now - before;
  }

  /// Takes all that it may, has those past `capacity` refused, and returns how many it took.
  std::size_t round_with_capacity(std::size_t capacity) {
    message_list round;
    while (pause.room(now) > 0) {
      round.push_back(take());
    }
    const std::size_t taken = round.size();
    for (; round.size() > capacity; round.pop_back()) {
      refuse(std::move(round.back()), 1h);
    }
    for (const held_message& each : round) {
      pause.record_other(each);
    }
    return taken;
  }

  std::chrono::steady_clock::time_point now{1h};
  detail::consuming::busy_pause pause;
};

TEST_F(a_busy_pause, sets_no_limit_before_a_busy_answer) {
  pause.record_other(take());
  EXPECT_EQ(pause.room(now), unbounded);
}

TEST_F(a_busy_pause, doubles_while_answers_stay_busy_up_to_the_delay) {
  for (const auto length : {10ms, 20ms, 40ms, 50ms, 50ms}) {
    EXPECT_EQ(refuse(take(), 50ms), length);
    EXPECT_EQ(pause.room(now - 1ns), 0);
    EXPECT_EQ(pause.room(now), 1);
  }
  EXPECT_EQ(refuse(take(), 2ms), 2ms);
}

TEST_F(a_busy_pause, probes_every_minute_however_long_the_delay) {
  for (int answer = 0; answer < 100; ++answer) {
    refuse(take(), 24h);
  }
  EXPECT_EQ(refuse(take(), 24h), 1min);
}

TEST_F(a_busy_pause, counts_a_batch_once) {
  held_message first = take();
  held_message second = take();
  EXPECT_EQ(refuse(std::move(first), 1h), 10ms);
  EXPECT_EQ(refuse(std::move(second), 1h), 0ms);
  EXPECT_EQ(refuse(take(), 1h), 20ms);
}

TEST_F(a_busy_pause, doubles_its_intake_with_each_round_of_successes_and_starts_short_again) {
  refuse(take(), 1h);
  refuse(take(), 1h);
  for (const std::size_t width : {1U, 2U, 4U, 8U}) {
    EXPECT_EQ(round_with_capacity(100), width);
  }
  EXPECT_EQ(refuse(take(), 1h), 10ms);
}

TEST_F(a_busy_pause, keeps_a_downstream_of_fixed_capacity_mostly_full_and_notices_when_it_grows) {
  refuse(take(), 1h);
  std::size_t served = 0;
  for (int round = 0; round < 200; ++round) {
    served += std::min<std::size_t>(round_with_capacity(6), 6);
  }
  EXPECT_GE(served, 200 * 5);
  std::size_t width = 0;
  for (int round = 0; round < 25 && width < 100; ++round) {
    width = round_with_capacity(1000);
  }
  EXPECT_GE(width, 100);
}

TEST_F(a_busy_pause, does_not_take_what_went_back_unstarted_for_accepted) {
  refuse(take(), 1h);
  for (int round = 0; round < 3; ++round) {
    round_with_capacity(100);
  }
  message_list round;
  while (pause.room(now) > 0) {
    round.push_back(take());
  }
  ASSERT_EQ(round.size(), 8);
  refuse(take_back(round), 1h);
  for (int unstarted = 0; unstarted < 3; ++unstarted) {
    held_message returned = take_back(round);
    returned.has_started = false;
    returned.result.outcome = verdict::give_back;
    pause.record_other(returned);
  }
  for (const std::size_t width : {1U, 2U, 4U, 4U, 4U}) {
    EXPECT_EQ(round_with_capacity(4), width);
  }
}

TEST_F(a_busy_pause, learns_nothing_from_an_older_message_or_one_that_went_back) {
  const held_message older = take();
  refuse(take(), 1h);
  EXPECT_EQ(pause.room(now), 1);
  pause.record_other(older);
  held_message probe = take();
  probe.result.outcome = verdict::give_back;
  pause.record_other(probe);
  EXPECT_EQ(pause.room(now), 1);
  EXPECT_EQ(refuse(take(), 1h), 20ms);
}

TEST_F(a_busy_pause, waits_out_every_delay_for_a_queue_that_cannot_defer) {
  held_message first = take();
  held_message second = take();
  EXPECT_EQ(refuse(std::move(first), 1h, false), 1h);
  EXPECT_EQ(refuse(std::move(second), 2h, false), 2h);
}

}  // namespace
}  // namespace millrace::test
