// The monitor and the controller on live pools. A busy machine can only delay the right answer, so
// each test waits for it. Tasks that sleep here are the workload, not a way of waiting.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <ctime>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/adaptive_threads.hpp>
#include <millrace/diagnosis.hpp>

#include "simulator/downstream.hpp"
#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// Keeps the pool full through permits, as a queue's consumer does.
template <class Work>
std::jthread flood(thread_pool& pool, Work work) {
  return std::jthread([&pool, work](const std::stop_token& stop) {
    while (pool.try_post(work, stop) == admission::accepted) {
    }
  });
}

/// The same with tasks that wait for `length`, for each of `keys` in turn.
std::jthread flood_keys(thread_pool& pool, unsigned keys, std::chrono::milliseconds length = 20ms,
                        interval delay = {}) {
  return std::jthread([&pool, keys, length, delay](const std::stop_token& stop) {
    const auto work = [length] { std::this_thread::sleep_for(length); };
    for (unsigned posted = 0; pool.try_post(work, stop, {.key = posted % keys, .delay = delay}) ==
                              admission::accepted;) {
      ++posted;
    }
  });
}

testing::AssertionResult comes_to(const load_monitor& monitor, bottleneck expected) {
  diagnosis found;
  if (eventually([&] { return (found = monitor.diagnose()).limit == expected; })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << found.sentence;
}

std::chrono::nanoseconds thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

bool finishes(const thread_pool& pool, std::uint64_t more) {
  const std::uint64_t wanted = pool.stats().completed + more;
  return eventually([&] { return pool.stats().completed >= wanted; });
}

TEST(load_monitor, cannot_tell_before_anything_has_happened) {
  const thread_pool pool(2);
  EXPECT_EQ(load_monitor(pool).diagnose().limit, bottleneck::unknown);
}

TEST(load_monitor, refuses_a_window_of_no_length) {
  const thread_pool pool(2);
  EXPECT_THAT([&] { const load_monitor monitor(pool, {.window = 0s}); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("window")));
}

TEST(load_monitor_timing, blames_a_producer_that_feeds_eight_threads_one_task_at_a_time) {
  thread_pool pool(8);
  const load_monitor monitor(pool);
  for (int task = 0; task < 40; ++task) {
    pool.submit([] { std::this_thread::sleep_for(2ms); }).get();
  }
  const diagnosis found = monitor.diagnose();
  EXPECT_EQ(found.limit, bottleneck::producer) << found.sentence;
}

TEST(load_monitor_timing, blames_the_cpu_for_tasks_that_compute) {
  thread_pool pool({.max_threads = 8 * available_cpus(), .queue_capacity = 64});
  const load_monitor monitor(pool, {.window = 2s});
  const auto producer = flood(pool, [] {
    for (const auto end = thread_cpu_time() + 2ms; thread_cpu_time() < end;) {
    }
  });
  EXPECT_TRUE(comes_to(monitor, bottleneck::cpu));
}

TEST(load_monitor_timing, counts_cpu_time_spent_outside_the_pool) {
  thread_pool pool({.max_threads = 4, .queue_capacity = 16});
  const auto every_cpu_all_the_time = [&] {
    return pool.stats().uptime * static_cast<int>(available_cpus());
  };
  const load_monitor monitor(pool, {.outside_cpu_time = every_cpu_all_the_time});
  pool.resize({.max_threads = 2 * available_cpus()});
  const auto producer = flood(pool, [] { std::this_thread::sleep_for(10ms); });
  EXPECT_TRUE(comes_to(monitor, bottleneck::cpu));
}

TEST(load_monitor_timing,
     blames_the_threads_for_tasks_that_wait_side_by_side_until_the_work_stops) {
  thread_pool pool({.max_threads = 3, .queue_capacity = 8});
  const load_monitor monitor(pool, {.window = 1s});
  {
    const auto producer = flood(pool, [] { std::this_thread::sleep_for(100ms); });
    EXPECT_TRUE(comes_to(monitor, bottleneck::threads));
  }
  EXPECT_TRUE(comes_to(monitor, bottleneck::producer));
}

TEST(load_monitor_timing, blames_a_saturated_database_without_a_resize) {
  downstream database(2, {.mean_seconds = 0.05, .thrashing = 0});
  thread_pool pool({.max_threads = 8, .queue_capacity = 8});
  const load_monitor monitor(pool);
  const auto producer = flood(pool, [&] { database.call(); });
  EXPECT_TRUE(comes_to(monitor, bottleneck::downstream));
}

TEST(load_monitor_timing, does_not_blame_a_downstream_because_the_first_tasks_were_smaller) {
  thread_pool pool({.max_threads = 8, .queue_capacity = 8});
  const load_monitor monitor(pool);
  std::atomic<int> started = 0;
  const auto producer =
      flood(pool, [&] { std::this_thread::sleep_for(++started <= 2 ? 10ms : 40ms); });
  ASSERT_TRUE(finishes(pool, 100));
  const diagnosis found = monitor.diagnose();
  EXPECT_NE(found.limit, bottleneck::downstream) << found.sentence;
  pool.shutdown_now();
  pool.wait_idle();
}

TEST(load_monitor_timing, blames_a_service_that_refuses_and_not_the_cpu_that_refusals_use) {
  downstream api(2, {.mean_seconds = 0.05, .when_full = service::overload::refuses, .refusal = 0});
  thread_pool pool({.max_threads = 8, .hooks = {.on_error = [](const auto&) {}}});
  const load_monitor monitor(pool);
  const auto producer = flood(pool, [&] { api.call(); });
  EXPECT_TRUE(comes_to(monitor, bottleneck::downstream));
  pool.shutdown_now();
}

TEST(load_monitor_timing, needs_two_sizes_to_blame_a_database_whose_times_vary) {
  downstream database(2, {.mean_seconds = 0.01, .variation = 1, .thrashing = 0});
  thread_pool pool({.max_threads = 2, .queue_capacity = 32});
  const load_monitor monitor(pool);
  const auto producer = flood(pool, [&] { database.call(); });
  ASSERT_TRUE(finishes(pool, 200));
  EXPECT_EQ(monitor.diagnose().limit, bottleneck::unknown);
  pool.resize({.max_threads = 12});
  EXPECT_TRUE(comes_to(monitor, bottleneck::downstream));
}

TEST(load_monitor_timing, blames_four_keys_that_keep_four_threads_busy) {
  thread_pool pool({.max_threads = 4, .queue_capacity = 32});
  const load_monitor monitor(pool, {.window = 1s});
  const auto producer = flood_keys(pool, 4);
  EXPECT_TRUE(comes_to(monitor, bottleneck::key));
}

TEST(load_monitor_timing, blames_a_rate_until_it_is_lifted) {
  thread_pool pool({.max_threads = 4, .queue_capacity = 8, .rate = {.starts = 20}});
  const load_monitor monitor(pool);
  const auto producer = flood(pool, [] { std::this_thread::sleep_for(100ms); });
  EXPECT_TRUE(comes_to(monitor, bottleneck::rate));
  pool.resize({.rate = {.starts = unbounded}});
  EXPECT_NE(monitor.diagnose().limit, bottleneck::rate);
  EXPECT_TRUE(comes_to(monitor, bottleneck::threads));
}

TEST(load_monitor_timing, blames_the_rate_of_each_key) {
  thread_pool pool({.max_threads = 4, .queue_capacity = 8, .per_key = {.rate = {.starts = 10}}});
  const load_monitor monitor(pool, {.window = 1s});
  const auto producer = flood_keys(pool, 3);
  EXPECT_TRUE(comes_to(monitor, bottleneck::rate));
}

TEST(load_monitor_timing, blames_time_when_delayed_tasks_fill_the_pool) {
  thread_pool pool({.max_threads = 4, .queue_capacity = 16});
  const load_monitor monitor(pool);
  const auto producer = flood_keys(pool, 1000, 0ms, 1h);
  EXPECT_TRUE(comes_to(monitor, bottleneck::time));
}

TEST(load_monitor_timing, blames_the_threads_beside_a_timer_a_generous_rate_and_many_keys) {
  thread_pool pool({.max_threads = 3, .queue_capacity = 8, .rate = {.starts = 1000}});
  const load_monitor monitor(pool, {.window = 1s});
  pool.post([] {}, {.delay = 1h});
  const auto producer = flood_keys(pool, 1000, 100ms);
  EXPECT_TRUE(comes_to(monitor, bottleneck::threads));
}

TEST(adaptive_threads_timing, does_not_grow_a_pool_that_has_a_thread_for_each_key) {
  const auto keys = static_cast<unsigned>(std::min<std::size_t>(available_cpus(), 8));
  thread_pool pool({.core_threads = 1, .max_threads = 4096, .queue_capacity = 32});
  const auto producer = flood_keys(pool, keys);
  const adaptive_threads sizer(pool);
  std::size_t largest = 0;
  EXPECT_TRUE(eventually([&] {
    const pool_stats now = pool.stats();
    largest = std::max(largest, now.max_threads);
    return now.completed >= 60 * std::uint64_t{keys};
  }));
  EXPECT_LE(largest, available_cpus());
  pool.shutdown_now();
}

TEST(adaptive_threads, needs_room_between_core_and_max) {
  thread_pool pool(4);
  EXPECT_THAT([&] { const adaptive_threads sizer(pool); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("core_threads")));
  EXPECT_EQ(pool.stats().max_threads, 4U);
}

TEST(adaptive_threads, starts_at_the_cpus_and_gives_the_maximum_back) {
  thread_pool pool({.core_threads = 0, .max_threads = 4096});
  {
    const adaptive_threads sizer(pool);
    EXPECT_EQ(pool.stats().max_threads, available_cpus());
  }
  EXPECT_EQ(pool.stats().max_threads, 4096U);
  EXPECT_EQ(pool.stats().core_threads, 0U);
}

TEST(adaptive_threads_timing, follows_a_database_up_and_down_on_a_pool_fed_by_permits) {
  downstream database(64, {.mean_seconds = 0.02});
  thread_pool pool({.core_threads = 1, .max_threads = 16, .queue_capacity = 0});
  const adaptive_threads sizer(pool);
  const auto producer = flood(pool, [&] { database.call(); });
  EXPECT_TRUE(eventually([&] { return pool.stats().threads == 16; }));
  database.set_capacity(4);
  EXPECT_TRUE(eventually([&] { return pool.stats().threads <= 5; }));
}

TEST(adaptive_threads_timing, does_not_flood_a_service_that_refuses_at_once) {
  downstream api(6, {.mean_seconds = 0.02, .when_full = service::overload::refuses, .refusal = 0});
  thread_pool pool(
      {.core_threads = 1, .max_threads = 64, .hooks = {.on_error = [](const auto&) {}}});
  const load_monitor monitor(pool);
  const adaptive_threads sizer(pool);
  const auto producer = flood(pool, [&] { api.call(); });
  EXPECT_TRUE(comes_to(monitor, bottleneck::downstream));
  ASSERT_TRUE(finishes(pool, 300));
  pool.shutdown_now();
  const pool_stats now = pool.stats();
  EXPECT_LE(now.max_threads, 8U);
  EXPECT_LT(now.failed, now.completed / 3);
}

TEST(adaptive_threads_timing, grows_though_a_third_of_its_tasks_fail_at_any_size) {
  downstream api(64, {.mean_seconds = 0.01, .flakes = 0.33});
  thread_pool pool(
      {.core_threads = 1, .max_threads = 16, .hooks = {.on_error = [](const auto&) {}}});
  const adaptive_threads sizer(pool);
  const auto producer = flood(pool, [&] { api.call(); });
  EXPECT_TRUE(eventually([&] { return pool.stats().max_threads == 16; }));
  pool.shutdown_now();
}

TEST(adaptive_threads, can_come_and_go_while_tasks_fail) {
  thread_pool pool(
      {.core_threads = 1, .max_threads = 8, .hooks = {.on_error = [](const auto&) {}}});
  const auto producer = flood(pool, [] { throw std::runtime_error("no"); });
  for (int life = 0; life < 20; ++life) {
    const adaptive_threads sizer(pool);
    EXPECT_TRUE(finishes(pool, 20));
  }
  EXPECT_EQ(pool.stats().max_threads, 8U);
  pool.shutdown_now();
}

TEST(adaptive_threads, survives_a_core_raised_behind_its_back_and_a_shutdown) {
  downstream database(1, {.mean_seconds = 0.002});
  thread_pool pool({.core_threads = 1, .max_threads = 8, .queue_capacity = 0});
  const adaptive_threads sizer(pool);
  pool.resize({.core_threads = 8, .max_threads = 8});
  const auto producer = flood(pool, [&] { database.call(); });
  EXPECT_TRUE(finishes(pool, 30));
  pool.shutdown();
  EXPECT_TRUE(pool.await_termination(timeout));
}

}  // namespace
}  // namespace millrace::test
