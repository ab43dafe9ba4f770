#include "adaptive/history.hpp"

#include <chrono>
#include <cstddef>
#include <optional>

#include <gtest/gtest.h>

#include "adaptive/sampler.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

TEST(sampler, takes_no_failed_message_for_a_success_when_its_task_ends) {
  adaptive::reading now;
  adaptive::sampler looks(now);
  now.outcomes.failures = 1;
  const adaptive::period reported = looks.take(now);
  EXPECT_EQ(reported.finished, 1);
  EXPECT_EQ(reported.successes(), 0);
  now.stats.completed = 3;
  EXPECT_EQ(looks.take(now).successes(), 2);
}

TEST(history, keeps_every_task_of_an_endless_window_in_a_bounded_number_of_spells) {
  adaptive::reading now{.stats = {.max_threads = 2}};
  adaptive::history past(now, std::chrono::nanoseconds::max(), [] { return std::nullopt; });
  for (int second = 0; second < 2000; ++second) {
    now.stats.uptime += 1s;
    now.stats.completed += 100;
    now.stats.max_threads = second < 500 ? 2 : 4;
    past.add(now);
  }
  double finished = 0;
  double seconds_at_two = 0;
  for (const adaptive::spell& each : past.spells()) {
    finished += each.load.finished;
    seconds_at_two += each.size == 2 ? each.load.length : 0;
  }
  EXPECT_LE(past.spells().size(), 256U);
  EXPECT_EQ(finished, 200'000);
  EXPECT_GE(seconds_at_two, 450);
}

}  // namespace
}  // namespace millrace::test
