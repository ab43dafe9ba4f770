#include "adaptive/controller.hpp"

#include <algorithm>
#include <cstdint>

#include <gtest/gtest.h>

#include "simulator/world.hpp"

namespace millrace::test {
namespace {

using adaptive::controller;
using enum service::overload;

world one_pool(std::size_t capacity, service::habits way, std::size_t first = 2,
               adaptive::size_range limits = {1, 64}) {
  world made(capacity, way);
  made.add_pool(first, limits);
  return made;
}

// Nothing beats as many threads as the downstream serves, each finishing a call in the mean time.
void expect_to_follow_4_24_8(service::habits way, std::uint64_t seeds) {
  constexpr std::size_t capacities[] = {4, 24, 8};
  world::totals mean[3];
  for (way.seed = 1; way.seed <= seeds; ++way.seed) {
    world running = one_pool(1, way);
    for (std::size_t phase = 0; phase < 3; ++phase) {
      running.downstream.set_capacity(capacities[phase]);
      const auto seen = running.run(60);
      mean[phase].successes += seen.successes / static_cast<double>(seeds);
      mean[phase].threads += seen.threads / static_cast<double>(seeds);
    }
  }
  for (std::size_t phase = 0; phase < 3; ++phase) {
    const auto best = static_cast<double>(capacities[phase]);
    EXPECT_GE(mean[phase].successes, 0.9 * best / way.mean_seconds) << "capacity " << best;
    EXPECT_LE(mean[phase].threads, 1.5 * best) << "capacity " << best;
  }
}

TEST(controller, follows_a_downstream_that_slows_when_pushed) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02}, 1);
}

TEST(controller, follows_a_downstream_that_only_queues) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .thrashing = 0}, 1);
}

TEST(controller, follows_when_task_times_vary_widely) {
  expect_to_follow_4_24_8({.mean_seconds = 0.01, .variation = 1.5}, 3);
}

TEST(controller, follows_a_downstream_that_refuses) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .variation = 0.2, .when_full = refuses}, 1);
}

TEST(controller, follows_a_downstream_that_says_it_is_busy) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .variation = 0.2, .when_full = says_busy}, 1);
}

TEST(controller, follows_a_downstream_that_times_out) {
  expect_to_follow_4_24_8(
      {.mean_seconds = 0.02, .variation = 0.2, .when_full = times_out, .timeout = 5}, 1);
}

TEST(controller, follows_on_a_machine_that_stalls) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .variation = 0.3, .stalls = 0.05}, 3);
}

TEST(controller, soon_notices_new_capacity_through_the_noise) {
  int late = 0;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    world running = one_pool(4, {.mean_seconds = 0.02, .variation = 1.5, .seed = seed});
    running.run(30);
    running.downstream.set_capacity(24);
    running.run(10);
    late += running.pools[0].home() < 12 ? 1 : 0;
  }
  EXPECT_LE(late, 4);
}

TEST(controller, settles_and_stays_whatever_the_capacity) {
  for (const std::size_t capacity : {1U, 2U, 3U, 5U, 7U, 11U, 19U, 37U}) {
    world running = one_pool(capacity, {.mean_seconds = 0.05, .variation = 0.1});
    running.run(40);
    const auto later = running.run(180);
    EXPECT_EQ(later.moves, 0U) << "capacity " << capacity;
    EXPECT_GE(later.time_at_home, 0.75) << "capacity " << capacity;
    const auto best = static_cast<double>(capacity);
    EXPECT_NEAR(static_cast<double>(running.pools[0].home()), best, 0.15 * best);
  }
}

TEST(controller, is_not_walked_away_by_noise) {
  world running = one_pool(8, {.mean_seconds = 0.01, .variation = 1, .thrashing = 0});
  running.run(30);
  const auto later = running.run(300);
  EXPECT_LE(later.moves, 6U);
  EXPECT_LE(later.threads, 10);
  EXPECT_GE(later.successes, 0.95 * 800);
}

TEST(controller, finds_the_size_for_tasks_that_take_seconds) {
  world running = one_pool(12, {.mean_seconds = 3});
  running.run(400);
  EXPECT_NEAR(static_cast<double>(running.pools[0].home()), 12, 2);
}

TEST(controller, comes_down_from_far_too_many_threads) {
  world running = one_pool(3, {.mean_seconds = 0.01, .thrashing = 0}, 64);
  running.run(40);
  EXPECT_EQ(running.pools[0].home(), 3U);
}

TEST(controller, comes_down_from_a_first_size_at_which_every_call_crawls) {
  world running = one_pool(5, {.mean_seconds = 0.02, .variation = 0.2, .when_full = crawls}, 32);
  running.run(10);
  EXPECT_EQ(running.pools[0].home(), 5U);
}

TEST(controller, never_leaves_its_limits_and_reaches_both) {
  for (const service::overload when_full : {queues, refuses, times_out}) {
    world running = one_pool(100, {.mean_seconds = 0.02, .when_full = when_full}, 5, {5, 13});
    for (const std::size_t best : {13U, 5U}) {
      for (int tick = 0; tick < 4000; ++tick) {
        running.run(0.01);
        ASSERT_GE(running.pools[0].threads(), 5U);
        ASSERT_LE(running.pools[0].threads(), 13U);
      }
      EXPECT_EQ(running.pools[0].home(), best);
      running.downstream.set_capacity(when_full == queues ? 1 : 5);
    }
  }
}

TEST(controller, sheds_exactly_the_threads_that_are_refused_within_a_few_task_times) {
  world running = one_pool(32, {.mean_seconds = 0.05, .variation = 0.2, .when_full = refuses});
  running.run(20);
  running.downstream.set_capacity(6);
  running.run(0.2);
  EXPECT_NEAR(static_cast<double>(running.pools[0].threads()), 6, 1);
}

TEST(controller, keeps_its_size_through_failures_that_it_did_not_cause) {
  for (const double flake_time : {1.0, 0.02}) {
    world running = one_pool(100, {.mean_seconds = 0.02, .flake_time = flake_time}, 2, {1, 24});
    running.run(5);
    running.downstream.way().flakes = 0.3;
    EXPECT_GE(running.run(10).threads, 0.9 * 24) << flake_time;
  }
}

TEST(controller, keeps_its_size_for_a_run_of_bad_tasks_that_take_their_time) {
  world running = one_pool(100, {.mean_seconds = 0.02}, 2, {1, 24});
  running.run(5);
  running.downstream.way().flakes = 1;
  EXPECT_GE(running.run(10).threads, 0.75 * 24);
}

TEST(controller, waits_out_an_outage_with_one_thread_and_then_comes_straight_back) {
  world running = one_pool(100, {.mean_seconds = 0.02, .flake_time = 0.02}, 2, {1, 24});
  running.run(5);
  running.downstream.way().flakes = 1;
  EXPECT_LE(running.run(2).threads, 1.5);
  running.downstream.way().flakes = 0;
  running.run(0.6);
  EXPECT_EQ(running.pools[0].home(), 24U);
}

TEST(controller, does_not_leave_the_pool_to_tasks_that_never_end) {
  world running = one_pool(24, {.mean_seconds = 0.02, .long_call = 1e6});
  running.run(5);
  running.downstream.way().long_calls = 1;
  running.run(0.5);
  running.downstream.way().long_calls = 0;
  running.downstream.set_capacity(56);
  running.run(5);
  EXPECT_GE(running.run(5).successes, 0.9 * 24 / 0.02);
}

TEST(controller, grows_though_some_answers_are_busy_at_any_size) {
  world running =
      one_pool(100, {.mean_seconds = 0.02, .flakes = 0.05, .flakes_say_busy = true}, 2, {1, 24});
  running.run(10);
  EXPECT_GE(running.run(10).threads, 0.8 * 24);
}

TEST(controller, keeps_its_size_through_bursts_of_work) {
  world running = one_pool(16, {.mean_seconds = 0.05, .variation = 0.1, .thrashing = 0});
  running.run(10);
  for (int burst = 0; burst < 40; ++burst) {
    running.demand = burst % 2 == 0 ? 0 : 20;
    running.run(1);
    running.demand.reset();
    running.run(0.3 + (0.07 * burst));
    ASSERT_GE(running.pools[0].home(), 13U) << burst;
  }
}

TEST(controller, workers_that_share_a_queueing_service_do_not_outbid_each_other) {
  world running(24, {.mean_seconds = 0.05, .variation = 0.1, .thrashing = 0});
  for (int pool = 0; pool < 3; ++pool) {
    running.add_pool(2, adaptive::size_range{1, 64});
    running.run(2);
  }
  running.run(30);
  const auto later = running.run(120);
  EXPECT_LE(later.threads, 1.5 * 24);
  EXPECT_GE(later.successes, 0.9 * 24 / 0.05);
}

TEST(controller, does_not_experiment_while_the_producer_is_the_limit) {
  controller state({1, 64}, 8);
  for (int tick = 0; tick < 1000; ++tick) {
    const double finished = 20 + (tick / 10.0);  // Rising, which tempts a controller to climb.
    state.advance({.length = 0.025,
                   .thread_time = 0.2,
                   .occupied_time = 0.05,
                   .run_time = 0.05,
                   .finished = finished},
                  tick * 0.025);
    ASSERT_EQ(state.threads(), 8U);
  }
}

TEST(controller, shrinks_to_its_least_when_all_is_refused_though_its_threads_are_idle) {
  controller state({3, 64}, 64);
  for (int tick = 0; tick < 20; ++tick) {
    state.advance({.length = 0.05,
                   .thread_time = 1,
                   .finished = 1,
                   .outcomes = {.failures = 1, .busy_answers = 1}},
                  tick * 0.05);
  }
  EXPECT_EQ(state.threads(), 3U);
}

TEST(controller, holds_still_while_nothing_finishes) {
  controller state({1, 64}, 8);
  for (int tick = 0; tick < 1000; ++tick) {
    state.advance({.length = 0.025, .thread_time = 0.2, .occupied_time = 0.2}, tick * 0.025);
    ASSERT_EQ(state.threads(), 8U);
  }
}

TEST(controller, answers_for_no_failure_of_a_task_that_ran_alone_or_at_a_settled_size) {
  controller state({1, 8}, 8);
  state.advance({.length = 1}, 1);
  EXPECT_FALSE(state.may_have_failed(0.1, true));
  EXPECT_TRUE(state.may_have_failed(0.1, false));

  world running = one_pool(100, {.mean_seconds = 0.02}, 2, {1, 8});
  running.run(20);
  running.downstream.way().flakes = 0.002;
  const world::totals later = running.run(60);
  EXPECT_GT(later.failures, 20U);
  EXPECT_LT(later.excused, later.failures / 2);
}

}  // namespace
}  // namespace millrace::test
