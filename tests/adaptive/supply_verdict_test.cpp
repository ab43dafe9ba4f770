// What the state of a consumer's queue makes of a pool's idle threads.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "adaptive/verdict.hpp"

namespace millrace::test {
namespace {

/// Ten seconds of four threads, beside a queue that stays as it is.
diagnosis fed_under(shortage why, double busy = 0.25, double waiting_for_queue = 0,
                    double computing = 0) {
  adaptive::period load{.length = 10,
                        .thread_time = 40,
                        .occupied_time = 40 * busy,
                        .run_time = 40 * busy,
                        .cpu_time = 40 * busy * computing,
                        .finished = 4000 * busy};
  load.outcomes.supply.time_of(why) = 10;
  load.outcomes.supply.wait_for_queue = 10 * waiting_for_queue;
  return adaptive::diagnose(
      {.spells = {{4, load}}, .latest = {.byte_budget = unbounded}, .cpus = 2});
}

TEST(supply_verdict, only_an_empty_queue_points_to_the_producer) {
  EXPECT_EQ(fed_under(shortage::empty).limit, bottleneck::producer);
  EXPECT_EQ(fed_under(shortage::unknown).limit, bottleneck::unknown);
  EXPECT_EQ(fed_under(shortage::none).limit, bottleneck::unknown);
  EXPECT_THAT(fed_under(shortage::none).sentence, testing::HasSubstr("messages were waiting"));
}

TEST(supply_verdict, empty_queues_do_not_hide_a_backlog_in_another) {
  adaptive::period load{.length = 10, .thread_time = 40, .run_time = 10, .finished = 1000};
  load.outcomes.supply.time_of(shortage::empty) = 20;
  load.outcomes.supply.time_of(shortage::none) = 10;
  EXPECT_EQ(adaptive::diagnose({.spells = {{4, load}}}).limit, bottleneck::unknown);
}

TEST(supply_verdict, names_the_control_that_keeps_messages_back) {
  EXPECT_EQ(fed_under(shortage::key).limit, bottleneck::key);
  EXPECT_EQ(fed_under(shortage::rate).limit, bottleneck::rate);
  EXPECT_EQ(fed_under(shortage::time).limit, bottleneck::time);
  EXPECT_EQ(fed_under(shortage::paused).limit, bottleneck::queue);
  EXPECT_THAT(fed_under(shortage::concurrency).sentence, testing::HasSubstr("concurrency"));
}

TEST(supply_verdict, keys_are_the_limit_even_if_there_is_one_for_each_thread) {
  EXPECT_EQ(fed_under(shortage::key, 1).limit, bottleneck::key);
}

TEST(supply_verdict, a_consumer_that_waits_for_a_full_queue_points_to_its_latency) {
  EXPECT_EQ(fed_under(shortage::none, 0.25, 0.8).limit, bottleneck::queue);
}

TEST(supply_verdict, used_up_cpus_come_before_the_latency_that_they_cause) {
  EXPECT_EQ(fed_under(shortage::none, 0.45, 0.8, 1).limit, bottleneck::cpu);
}

}  // namespace
}  // namespace millrace::test
