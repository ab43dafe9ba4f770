// On the real clock these check only what no stall can break. The explorer has the exact times.

#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

using std::chrono::steady_clock;

constexpr rate_limit hourly{.starts = 1, .per = 1h};
constexpr rate_limit lifted{.starts = unbounded};

TEST(rates, invalid_ones_are_refused_by_name_and_change_nothing) {
  const std::vector<std::pair<const char*, pool_limits>> invalid{
      {"rate.starts", {.rate = {.starts = 0}}},
      {"rate.starts", {.rate = {.burst = 5}}},
      {"rate.per", {.rate = {.starts = 1, .per = 0s}}},
      {"rate.per", {.rate = {.starts = 1, .per = interval::forever()}}},
      {"rate.burst", {.rate = {.starts = 1, .burst = 0}}},
      {"per_key.concurrency", {.per_key = {.concurrency = 0}}},
      {"per_key.places", {.rate = hourly, .per_key = {.places = 0}}},
      {"per_key.rate.starts", {.per_key = {.rate = {.per = 1min}}}},
      {"per_key.rate.burst", {.per_key = {.rate = {.starts = 1, .burst = 0}}}}};
  thread_pool pool({.rate = {.starts = 50}});
  for (const auto& each : invalid) {
    const pool_limits& change = each.second;
    EXPECT_THAT([&] { pool.resize(change); }, throws_naming<std::invalid_argument>(each.first));
    EXPECT_THAT([&] { thread_pool({.rate = change.rate, .per_key = change.per_key}); },
                throws_naming<std::invalid_argument>(each.first));
  }
  pool.resize({.max_threads = 3});
  EXPECT_EQ(pool.stats().rate.starts, 50);
  EXPECT_EQ(pool.stats().per_key.concurrency, 1);
  pool.resize({.rate = lifted});
  EXPECT_EQ(pool.stats().rate.starts, std::nullopt);
}

TEST(rates, let_a_burst_start_and_hold_the_rest_without_threads) {
  tally ran;
  thread_pool pool({.max_threads = 64, .rate = {.starts = 1, .per = 1h, .burst = 3}});
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(pool.submit([&] { ran.add(); }).wait_for(timeout));
  }
  const std::size_t threads = pool.stats().threads;
  for (int i = 0; i < 100; ++i) {
    pool.post([&] { ran.add(); });
  }
  EXPECT_EQ(pool.stats().waiting_for_rate, 100);
  EXPECT_EQ(pool.stats().threads, threads);
  EXPECT_EQ(ran.count(), 3);
  pool.resize({.rate = {.starts = 100'000}});
  EXPECT_TRUE(ran.reaches(103));
}

TEST(rates, count_starts_so_that_what_gathered_in_a_stall_does_not_rush) {
  for (const bool per_key : {false, true}) {
    const rate_limit rate{.starts = 200, .burst = 2};
    gate held;
    thread_pool pool({.max_threads = 1,
                      .rate = per_key ? rate_limit{} : rate,
                      .per_key = {.concurrency = 100, .rate = per_key ? rate : rate_limit{}}});
    occupy(pool, held);
    for (int i = 0; i < 12; ++i) {
      pool.post(nothing, {.key = 1});
    }
    ASSERT_TRUE(eventually([&] { return pool.stats().uptime > 60ms; }));
    const auto released = steady_clock::now();
    held.open();
    pool.wait_idle();
    EXPECT_GE(steady_clock::now() - released, 50ms);
  }
}

TEST(rates, set_by_resize_hold_for_what_is_queued_already) {
  gate held;
  thread_pool pool(1);
  occupy(pool, held);
  for (int i = 0; i < 5; ++i) {
    pool.post(nothing);
  }
  pool.resize({.rate = hourly});
  held.open();
  EXPECT_TRUE(comes_to(pool, &pool_stats::waiting_for_rate, 4));
  EXPECT_EQ(pool.shutdown_now().size(), 4);
  EXPECT_TRUE(pool.await_termination(timeout));
}

TEST(rates, are_not_spent_on_a_cancelled_task_and_go_to_the_most_urgent) {
  gate held;
  std::vector<int> order;
  thread_pool pool({.max_threads = 1,
                    .make_queue = make_priority_queue,
                    .rate = {.starts = 1, .per = 1h, .burst = 2}});
  occupy(pool, held);
  EXPECT_TRUE(pool.submit(nothing, {.priority = 9}).cancel());
  for (const int priority : {1, 3, 2}) {
    pool.post([&order, priority] { order.push_back(priority); }, {.priority = priority});
  }
  held.open();
  ASSERT_TRUE(comes_to(pool, &pool_stats::completed, 2));
  pool.resize({.rate = lifted});
  pool.wait_idle();
  EXPECT_THAT(order, testing::ElementsAre(3, 2, 1));
}

TEST(rates, hold_for_tasks_on_the_stack_of_a_caller_or_a_parent) {
  constexpr int tasks = 10;
  for (const std::size_t capacity : {0U, 100U}) {
    const auto start = steady_clock::now();
    thread_pool pool({.max_threads = 1,
                      .queue_capacity = capacity,
                      .when_full = overflow::caller_runs{},
                      .rate = {.starts = 200}});
    auto parent = pool.submit([&] {
      for (int i = 0; i < tasks; ++i) {
        pool.submit(nothing).get();
      }
    });
    for (int i = 0; i < tasks; ++i) {
      pool.post(nothing);
    }
    EXPECT_EQ(at_rest(pool).completed, (2 * tasks) + 1);
    EXPECT_GE(steady_clock::now() - start, 2 * tasks * 5ms);
  }
}

TEST(rates, hold_for_a_task_that_reposts_itself_on_a_full_pool) {
  const auto start = steady_clock::now();
  int left = 300;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .rate = {.starts = 5000}});
  std::function<void()> again = [&] {
    if (left-- > 0) {
      pool.post(again);
    }
  };
  pool.post(again);
  EXPECT_EQ(at_rest(pool).completed, 301);
  EXPECT_GE(steady_clock::now() - start, 60ms);
}

TEST(rates, a_shutdown_refuses_a_caller_that_waits_for_one) {
  thread_pool pool({.max_threads = 1,
                    .queue_capacity = 0,
                    .when_full = overflow::caller_runs{},
                    .rate = hourly});
  ASSERT_TRUE(pool.submit(nothing).wait_for(timeout));
  pool.post(nothing);
  std::jthread caller(
      [&] { EXPECT_EQ(refusal_of([&] { pool.post(nothing); }), admission::shut_down); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  EXPECT_EQ(pool.shutdown_now().size(), 1);
}

TEST(rates, hold_through_a_shutdown_that_finishes_the_work) {
  std::atomic<int> ran = 0;
  const auto start = steady_clock::now();
  {
    thread_pool pool({.core_threads = 0,
                      .max_threads = 2,
                      .keep_alive = 0s,
                      .rate = {.starts = 400},
                      .per_key = {.rate = {.starts = 100}}});
    for (int i = 0; i < 12; ++i) {
      pool.post([&] { ++ran; }, {.key = i % 2});
    }
  }
  EXPECT_EQ(ran, 12);
  EXPECT_GE(steady_clock::now() - start, 50ms);
}

TEST(rates, of_a_key_hold_up_no_other_and_outlast_its_tasks) {
  thread_pool pool({.max_threads = 1, .per_key = {.rate = hourly}});
  ASSERT_TRUE(pool.submit(nothing, {.key = 1}).wait_for(timeout));
  auto second = pool.submit(nothing, {.key = 1});
  pool.post(nothing, {.key = 1});
  EXPECT_TRUE(pool.submit(nothing, {.key = 2}).wait_for(timeout));
  EXPECT_TRUE(pool.submit(nothing).wait_for(timeout));
  const pool_stats now = pool.stats();
  EXPECT_EQ(now.waiting_for_rate, 1);
  EXPECT_EQ(now.waiting_for_key, 1);
  EXPECT_EQ(now.keys, 2);

  pool.resize({.per_key = {.rate = {.starts = 1000}}});
  EXPECT_TRUE(second.wait_for(timeout));
  EXPECT_TRUE(comes_to(pool, &pool_stats::keys, 0));
}

}  // namespace
}  // namespace millrace::test
