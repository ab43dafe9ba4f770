#include "adaptive/controller.hpp"

#include <algorithm>
#include <cstdint>

#include <gtest/gtest.h>

#include "adaptive/simulation.hpp"

namespace millrace::test {
namespace {

using adaptive::controller;

constexpr controller from_two_of_64{.least = 1, .most = 64, .home = 2};

// Nothing beats as many threads as the downstream serves, each finishing a call in the mean time.
void expect_to_follow_4_24_8(downstream::habits way, double stalls, std::uint64_t seeds) {
  constexpr std::size_t capacities[] = {4, 24, 8};
  simulation::outcome mean[3];
  for (way.seed = 1; way.seed <= seeds; ++way.seed) {
    simulation world(1, way, from_two_of_64);
    world.stalls = stalls;
    for (std::size_t phase = 0; phase < 3; ++phase) {
      world.database.set_capacity(capacities[phase]);
      const auto seen = world.run(60);
      mean[phase].throughput += seen.throughput / static_cast<double>(seeds);
      mean[phase].mean_threads += seen.mean_threads / static_cast<double>(seeds);
    }
  }
  for (std::size_t phase = 0; phase < 3; ++phase) {
    const auto best = static_cast<double>(capacities[phase]);
    EXPECT_GE(mean[phase].throughput, 0.9 * best / way.mean_seconds) << "capacity " << best;
    EXPECT_LE(mean[phase].mean_threads, 1.5 * best) << "capacity " << best;
  }
}

TEST(controller, follows_a_downstream_that_slows_when_pushed) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02}, 0, 1);
}

TEST(controller, follows_a_downstream_that_only_queues) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .thrashing = 0}, 0, 1);
}

TEST(controller, follows_when_task_times_vary_widely) {
  expect_to_follow_4_24_8({.mean_seconds = 0.01, .variation = 1.5}, 0, 3);
}

TEST(controller, soon_notices_new_capacity_through_the_noise) {
  int late = 0;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    simulation world(4, {.mean_seconds = 0.02, .variation = 1.5, .seed = seed}, from_two_of_64);
    world.run(30);
    world.database.set_capacity(24);
    world.run(10);
    late += world.state.home < 12 ? 1 : 0;
  }
  EXPECT_LE(late, 4);
}

TEST(controller, follows_on_a_machine_that_stalls) {
  expect_to_follow_4_24_8({.mean_seconds = 0.02, .variation = 0.3}, 0.05, 3);
}

TEST(controller, settles_and_stays_whatever_the_capacity) {
  for (const std::size_t capacity : {1U, 2U, 3U, 5U, 7U, 11U, 19U, 37U}) {
    simulation world(capacity, {.mean_seconds = 0.05, .variation = 0.1}, from_two_of_64);
    world.run(40);
    const auto later = world.run(180);
    EXPECT_EQ(later.moves, 0U) << "capacity " << capacity;
    EXPECT_GE(later.time_at_home, 0.75) << "capacity " << capacity;
    const auto best = static_cast<double>(capacity);
    EXPECT_NEAR(static_cast<double>(world.state.home), best, 0.15 * best);
  }
}

TEST(controller, is_not_walked_away_by_noise) {
  simulation world(8, {.mean_seconds = 0.01, .variation = 1, .thrashing = 0}, from_two_of_64);
  world.run(30);
  const auto later = world.run(300);
  EXPECT_LE(later.moves, 6U);
  EXPECT_LE(later.mean_threads, 10);
  EXPECT_GE(later.throughput, 0.95 * 800);
}

TEST(controller, finds_the_size_for_tasks_that_take_seconds) {
  simulation world(12, {.mean_seconds = 3}, from_two_of_64);
  world.run(400);
  EXPECT_NEAR(static_cast<double>(world.state.home), 12, 2);
}

TEST(controller, comes_down_from_far_too_many_threads) {
  simulation world(3, {.mean_seconds = 0.01, .thrashing = 0}, {.most = 64, .home = 64});
  world.run(40);
  EXPECT_EQ(world.state.home, 3U);
}

TEST(controller, never_leaves_its_limits_and_reaches_both) {
  simulation world(100, {.mean_seconds = 0.02}, {.least = 5, .most = 13, .home = 5});
  for (const std::size_t best : {13U, 5U}) {
    for (int tick = 0; tick < 4000; ++tick) {
      world.run(0.02);
      ASSERT_GE(world.state.threads, 5U);
      ASSERT_LE(world.state.threads, 13U);
    }
    EXPECT_EQ(world.state.home, best);
    world.database.set_capacity(1);
  }
}

TEST(controller, does_not_experiment_while_the_producer_is_the_limit) {
  controller state{.most = 64, .home = 8};
  for (int tick = 0; tick < 1000; ++tick) {
    const double finished = 20 + (tick / 10.0);  // Rising, which tempts a controller to climb.
    state = advance(state, {.length = 0.025,
                            .thread_time = 0.2,
                            .occupied_time = 0.05,
                            .run_time = 0.05,
                            .finished = finished});
    ASSERT_EQ(state.threads, 8U);
  }
}

// Each thread finishes two tasks a tick, up to `capacity` threads. The rest are refused at once.
controller beside_a_refusing_downstream(controller state, std::size_t capacity) {
  const auto threads = static_cast<double>(state.threads);
  const auto served = static_cast<double>(std::min(state.threads, capacity));
  const double refused = 50 * (threads - served);
  return advance(state, {.length = 0.025,
                         .thread_time = 0.025 * threads,
                         .occupied_time = 0.025 * threads,
                         .finished = (2 * served) + refused,
                         .busy_answers = refused});
}

TEST(controller, takes_no_refusal_for_throughput_and_grows_again_once_they_end) {
  controller state{.most = 64, .home = 64};
  for (const std::size_t capacity : {6U, 24U}) {
    int ticks_above = 0;
    for (int tick = 0; tick < 4000; ++tick) {
      state = beside_a_refusing_downstream(state, capacity);
      ticks_above += state.threads > capacity ? 1 : 0;
    }
    EXPECT_LE(state.home, capacity);
    EXPECT_GE(state.home, capacity * 5 / 6);
    EXPECT_LE(ticks_above, 200) << "capacity " << capacity;
  }
}

TEST(controller, shrinks_to_its_least_when_all_is_refused_though_its_threads_are_idle) {
  controller state{.least = 3, .most = 64, .home = 64};
  for (int tick = 0; tick < 20; ++tick) {
    state = advance(state, {.length = 0.05, .thread_time = 1, .finished = 1, .busy_answers = 1});
  }
  EXPECT_EQ(state.threads, 3U);
}

TEST(controller, holds_still_while_nothing_finishes) {
  controller state{.most = 64, .home = 8};
  for (int tick = 0; tick < 1000; ++tick) {
    state = advance(state, {.length = 0.025, .thread_time = 0.2, .occupied_time = 0.2});
    ASSERT_EQ(state.threads, 8U);
  }
}

}  // namespace
}  // namespace millrace::test
