// The measurements in stats().

#include <thread>

#include "pool/support.hpp"
#include "pool/timings.hpp"

namespace millrace::test {
namespace {

TEST(histogram, percentiles_are_within_seven_percent_at_every_scale) {
  for (std::chrono::nanoseconds unit = 1ns; unit < 10h; unit *= 7) {
    detail::histogram times;
    for (int i = 1; i <= 100; ++i) {
      times.add(i * unit, 3);
    }
    const time_summary summary = times.summary();
    const auto in_units = [&](auto time) { return std::chrono::duration<double>(time) / unit; };
    EXPECT_NEAR(in_units(summary.p50), 50, 3.5);
    EXPECT_NEAR(in_units(summary.p90), 90, 6.3);
    EXPECT_NEAR(in_units(summary.p99), 99, 6.9);
    EXPECT_EQ(summary.min, unit);
    EXPECT_EQ(summary.max, 100 * unit);
    EXPECT_EQ(summary.total, 3 * 5050 * unit);
  }
}

TEST(sampling, the_samples_of_tiny_tasks_stand_for_all_of_them) {
  detail::timings times;
  constexpr std::uint32_t tasks = 2'000'000;
  std::uint32_t samples = 0;
  for (std::uint32_t serial = 0; serial < tasks; ++serial) {
    if (const std::uint32_t stands_for = times.sample(serial)) {
      times.record({.queue_wait = 0ns, .run_time = 20ns, .cpu_time = 20ns}, stands_for);
      ++samples;
    }
  }
  pool_stats totals;
  times.report(totals);
  EXPECT_LT(samples, tasks / 1000);
  EXPECT_NEAR(static_cast<double>(totals.run_time.total / 20ns), tasks, tasks * 0.02);
}

TEST(sampling, a_long_queue_of_samples_is_thinned_once_its_tasks_prove_tiny) {
  detail::timings times;
  constexpr std::uint32_t tasks = 2'000'000;
  std::uint32_t samples = 0;
  for (std::uint32_t serial = 0; serial < tasks; ++serial) {
    if (const std::uint32_t stands_for = times.resample(1, detail::timings::rank_of(serial))) {
      times.record({.queue_wait = 0ns, .run_time = 20ns, .cpu_time = 20ns}, stands_for);
      ++samples;
    }
  }
  pool_stats totals;
  times.report(totals);
  EXPECT_LT(samples, tasks / 500);
  EXPECT_NEAR(static_cast<double>(totals.run_time.total / 20ns), tasks, tasks * 0.02);
}

TEST(sampling, a_watcher_has_every_task_timed_only_once_samples_stop_coming) {
  detail::timings times;
  times.record({.queue_wait = 0ns, .run_time = 20ns, .cpu_time = 20ns}, 4096);
  const std::uint32_t stride = times.sample(0);
  ASSERT_GE(stride, 4096);
  pool_stats busy{.running = 1};
  times.report(busy);
  EXPECT_EQ(times.sample(0), stride);
  times.report(busy);
  EXPECT_EQ(times.sample(0), 1);
}

TEST(statistics_timing, tell_waiting_from_running_and_cpu_from_wall_time) {
  thread_pool pool(1);
  gate held;
  occupy(pool, held);
  const auto behind = pool.submit(nothing);
  EXPECT_FALSE(behind.wait_for(50ms));
  held.open();
  const pool_stats asleep = at_rest(pool);
  EXPECT_GE(asleep.run_time.max, 50ms);
  EXPECT_GE(asleep.queue_wait.max, 50ms);
  EXPECT_LT(asleep.cpu_time, asleep.run_time.total / 2);

  pool.post([] {
    const auto until = port::thread_cpu_time() + 20ms;
    while (port::thread_cpu_time() < until) {
    }
  });
  const pool_stats busy = at_rest(pool);
  EXPECT_GE(busy.cpu_time - asleep.cpu_time, 19ms);
  EXPECT_GE(busy.uptime, busy.run_time.total);
}

}  // namespace
}  // namespace millrace::test
