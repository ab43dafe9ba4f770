// Keys, rates and delays, from snapshots to what the monitor and the controller make of them.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "adaptive/controller.hpp"
#include "adaptive/period.hpp"
#include "adaptive/ticker.hpp"
#include "adaptive/verdict.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// A pool that looks the same in every snapshot. Its tasks wait for 10 ms, side by side.
struct steady_pool {
  std::size_t threads = 4;
  std::size_t running = threads;
  std::size_t runnable = 0;
  std::size_t waiting_for_key = 0;
  std::size_t waiting_for_rate = 0;
  std::size_t delayed = 0;
  std::size_t keys = 0;
  std::size_t blocked = 1;
  std::size_t free_places = 0;
  rate_limit rate{};
  key_limits per_key{};
  double computing = 0;

  [[nodiscard]] pool_stats after(std::chrono::nanoseconds time) const {
    const std::size_t queued = runnable + waiting_for_key + waiting_for_rate + delayed;
    const std::size_t places = std::max(running + queued + free_places, threads);
    const std::chrono::nanoseconds worked = time * running;
    return {.max_threads = threads,
            .queue_capacity = places - threads,
            .places = places,
            .byte_budget = unbounded,
            .threads = threads,
            .running = running,
            .queued = queued,
            .blocked = blocked,
            .completed = static_cast<std::uint64_t>(worked / 10ms),
            .uptime = time,
            .blocked_time = time * blocked,
            .cpu_time = std::chrono::round<std::chrono::nanoseconds>(worked * computing),
            .run_time = {.total = worked, .min = 10ms, .p50 = 10ms, .p90 = 10ms},
            .delayed = delayed,
            .waiting_for_key = waiting_for_key,
            .waiting_for_rate = waiting_for_rate,
            .keys = keys,
            .rate = rate,
            .per_key = per_key};
  }

  [[nodiscard]] adaptive::period through(std::chrono::nanoseconds time) const {
    adaptive::period load = adaptive::period::between(after(0s), after(time));
    load.outcomes.success_times = detail::time_sums::of(0.01, load.finished);
    return load;
  }

  [[nodiscard]] diagnosis verdict() const {
    return adaptive::diagnose(
        {.spells = {{threads, through(10s)}}, .latest = after(10s), .cpus = 4});
  }
};

void expect_limit(const steady_pool& pool, bottleneck limit, const char* words) {
  const diagnosis found = pool.verdict();
  EXPECT_EQ(found.limit, limit) << found.sentence;
  EXPECT_EQ(found.suggested_threads, 0U);
  EXPECT_THAT(found.sentence, HasSubstr(words));
}

void expect_threads(const steady_pool& pool, std::size_t suggested) {
  const diagnosis found = pool.verdict();
  EXPECT_EQ(found.limit, bottleneck::threads) << found.sentence;
  EXPECT_EQ(found.suggested_threads, suggested) << found.sentence;
}

TEST(hold_verdict, keys_are_the_limit_whether_or_not_they_fill_the_threads) {
  expect_limit({.waiting_for_key = 60, .keys = 4}, bottleneck::key,
               "with 4 keys in the pool, 4 tasks could run at once, and 60 waited");
  expect_limit({.running = 1, .waiting_for_key = 60, .keys = 1, .blocked = 0}, bottleneck::key,
               "per_key.concurrency");
}

TEST(hold_verdict, a_key_that_keeps_its_submitter_out_is_the_limit) {
  expect_limit({.keys = 4, .free_places = 100, .per_key = {.places = 1}}, bottleneck::key,
               "Raise per_key.places");
}

TEST(hold_verdict, tasks_that_meet_in_a_key_by_chance_leave_the_producer_the_limit) {
  expect_limit({.threads = 32, .running = 10, .waiting_for_key = 1, .keys = 10, .blocked = 0},
               bottleneck::producer, "32 threads");
}

TEST(hold_verdict, more_keys_are_not_advised_when_the_cpus_are_used_up) {
  expect_limit({.threads = 16, .running = 4, .waiting_for_key = 60, .keys = 4, .computing = 1},
               bottleneck::cpu, "4 of 4 CPUs");
}

TEST(hold_verdict, the_suggestion_stops_at_what_the_keys_could_run) {
  expect_threads({.runnable = 2, .waiting_for_key = 60, .keys = 6}, 6);
  expect_threads({.runnable = 5, .waiting_for_key = 60, .keys = 3, .per_key = {.concurrency = 3}},
                 9);
  expect_threads({.runnable = 996, .waiting_for_key = 24, .keys = 1000}, 16);
}

TEST(hold_verdict, a_rate_is_the_limit_whether_or_not_it_fills_the_threads) {
  expect_limit({.running = 1, .waiting_for_rate = 60, .rate = {.starts = 100}}, bottleneck::rate,
               "100 tasks started each second, and the pool may start 100 in 1 s. Raise rate,");
  expect_limit({.waiting_for_rate = 60, .rate = {.starts = 400}}, bottleneck::rate, "400 in 1 s");
  expect_limit({.runnable = 60, .rate = {.starts = 420, .burst = 50}}, bottleneck::rate, "420");
}

TEST(hold_verdict, a_rate_that_is_missed_beside_idle_threads_needs_a_burst) {
  expect_limit({.running = 1, .waiting_for_rate = 60, .rate = {.starts = 1000}}, bottleneck::rate,
               "rate.burst");
  expect_limit({.running = 1, .runnable = 60, .rate = {.starts = 1000}}, bottleneck::rate,
               "rate.burst");
}

TEST(hold_verdict, a_producer_that_keeps_under_the_rate_is_the_limit) {
  expect_limit({.running = 1, .blocked = 0, .rate = {.starts = 105}}, bottleneck::producer, "100");
}

TEST(hold_verdict, the_suggestion_stops_at_what_the_rate_could_use) {
  expect_threads({.waiting_for_rate = 60, .rate = {.starts = 660}}, 7);
  expect_threads({.runnable = 60, .rate = {.starts = 660}}, 7);
  expect_threads({.waiting_for_rate = 60, .rate = {.starts = 100'000}}, 16);
}

TEST(hold_verdict, the_rate_of_each_key_is_told_from_the_keys_themselves) {
  steady_pool pool{.waiting_for_key = 60,
                   .waiting_for_rate = 16,
                   .keys = 20,
                   .per_key = {.rate = {.starts = 20}}};
  expect_limit(pool, bottleneck::rate, "each key may start 20 in 1 s. Raise per_key.rate");
  pool.threads = 16;
  expect_limit(pool, bottleneck::rate, "per_key.rate");
  expect_limit({.waiting_for_key = 60, .keys = 4, .per_key = {.rate = {.starts = 1000}}},
               bottleneck::key, "per_key.concurrency");
}

TEST(hold_verdict, the_suggestion_stops_at_what_the_rates_of_the_keys_could_use) {
  expect_threads(
      {.runnable = 16, .waiting_for_key = 60, .keys = 20, .per_key = {.rate = {.starts = 40}}}, 8);
}

TEST(hold_verdict, one_key_at_its_rate_does_not_hide_other_tasks_that_need_threads) {
  expect_threads({.runnable = 60,
                  .waiting_for_key = 5,
                  .waiting_for_rate = 1,
                  .keys = 1,
                  .per_key = {.rate = {.starts = 5}}},
                 16);
}

TEST(hold_verdict, time_is_the_limit_when_little_is_due) {
  expect_limit({.running = 0, .delayed = 100}, bottleneck::time, "Raise queue_capacity");
  expect_limit({.runnable = 1, .delayed = 100}, bottleneck::time, "Raise queue_capacity");
  expect_limit({.running = 0, .delayed = 100, .blocked = 0, .free_places = 900}, bottleneck::time,
               "100 tasks waited to come due");
}

TEST(hold_verdict, timers_hide_neither_a_want_of_threads_nor_a_slow_producer) {
  expect_threads({.runnable = 8, .delayed = 3}, 16);
  expect_threads({.runnable = 100, .delayed = 900}, 16);
  expect_threads({.running = 3, .delayed = 1}, 16);
  expect_limit({.running = 1, .delayed = 10, .blocked = 0, .free_places = 900},
               bottleneck::producer, "25%");
}

TEST(ticker, a_pool_whose_tasks_are_not_due_is_idle) {
  const steady_pool pool{.running = 0, .delayed = 5, .blocked = 0};
  EXPECT_FALSE(adaptive::was_active(pool.after(0s), pool.after(1s)));

  pool_stats one_has_run = pool.after(1s);
  ++one_has_run.completed;
  EXPECT_TRUE(adaptive::was_active(pool.after(0s), one_has_run));
}

struct search {
  std::size_t home = 0;
  std::size_t largest = 0;
};

/// A minute of a controller that starts at 4 threads, on the pool that `at_size` gives.
search search_a_minute(auto at_size) {
  adaptive::controller state({1, 64}, 4);
  std::size_t largest = 0;
  for (int tick = 0; tick < 1200; ++tick) {
    state.advance(at_size(state.threads()).through(50ms), 0.05 * tick);
    largest = std::max(largest, state.threads());
  }
  return {state.home(), largest};
}

auto with_keys(std::size_t keys) {
  return [keys](std::size_t threads) {
    const std::size_t running = std::min(threads, keys);
    return steady_pool{.threads = threads,
                       .running = running,
                       .runnable = keys - running,
                       .waiting_for_key = 60,
                       .keys = keys};
  };
}

TEST(held_controller, tries_no_more_threads_than_there_are_keys) {
  EXPECT_EQ(search_a_minute(with_keys(4)).largest, 4U);
  EXPECT_EQ(search_a_minute(with_keys(1)).largest, 4U);
}

TEST(held_controller, comes_back_from_a_size_that_the_keys_leave_idle) {
  EXPECT_EQ(search_a_minute(with_keys(5)).home, 5U);
}

TEST(held_controller, tries_no_more_threads_at_a_rate) {
  const search found = search_a_minute([](std::size_t threads) {
    return steady_pool{.threads = threads,
                       .running = std::min<std::size_t>(threads, 4),
                       .waiting_for_rate = 60,
                       .rate = {.starts = 400}};
  });
  EXPECT_EQ(found.largest, 4U);
  EXPECT_EQ(found.home, 4U);
}

TEST(held_controller, grows_past_a_timer_a_generous_rate_and_many_keys) {
  const search found = search_a_minute([](std::size_t threads) {
    return steady_pool{.threads = threads,
                       .waiting_for_key = 20,
                       .waiting_for_rate = 500,
                       .delayed = 1,
                       .keys = 500,
                       .rate = {.starts = 100'000}};
  });
  EXPECT_EQ(found.home, 64U);
}

}  // namespace
}  // namespace millrace::test
