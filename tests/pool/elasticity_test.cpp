// Promise 4: threads come and go with the load.

#include <atomic>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(growth, threads_start_on_demand_up_to_the_maximum_before_anything_queues) {
  gate held;
  thread_pool pool({.core_threads = 1, .max_threads = 4});
  for (std::size_t tasks = 0; tasks < 6; ++tasks) {
    EXPECT_EQ(pool.stats().threads, std::min<std::size_t>(tasks, 4));
    pool.post(held.holder());
  }
  EXPECT_TRUE(held.holds(4));
  held.open();
}

TEST(growth, javas_order_is_core_then_queue_then_max) {
  gate held;
  thread_pool pool({.core_threads = 2,
                    .max_threads = 4,
                    .queue_capacity = 3,
                    .growth = growth_order::queue_first});
  for (const std::size_t threads : {1U, 2U, 2U, 2U, 2U, 3U, 4U}) {
    pool.post(held.holder());
    EXPECT_EQ(pool.stats().threads, threads);
  }
  held.open();
}

TEST(growth, javas_order_with_no_core_still_runs_a_task) {
  thread_pool pool({.core_threads = 0, .max_threads = 2, .growth = growth_order::queue_first});
  EXPECT_TRUE(pool.submit(nothing).wait_for(timeout));
}

TEST(growth, an_idle_thread_is_used_before_another_starts) {
  thread_pool pool(8);
  for (int round = 0; round < 1000; ++round) {
    pool.submit(nothing).get();
  }
  EXPECT_EQ(pool.stats().peak_threads, 1);
}

TEST(growth, core_threads_start_ahead_on_request) {
  thread_pool pool({.core_threads = 3, .max_threads = 8, .prestart = true});
  EXPECT_EQ(pool.stats().threads, 3);
  pool.resize({.core_threads = 5});
  EXPECT_EQ(pool.stats().threads, 5);
}

TEST(retirement, threads_above_the_core_leave_after_keep_alive) {
  gate held;
  tally stopped;
  thread_pool pool(
      {.core_threads = 2, .max_threads = 6, .keep_alive = 5ms, .hooks = {.on_thread_stop = [&] {
                                                                 stopped.add();
                                                               }}});
  occupy(pool, held, 6);
  held.open();
  EXPECT_TRUE(stopped.reaches(4));
  EXPECT_FALSE(pool.await_termination(30ms));
  EXPECT_EQ(pool.stats().threads, 2);
}

TEST(retirement, happens_under_a_light_steady_load) {
  gate held;
  thread_pool pool({.core_threads = 1, .max_threads = 8, .keep_alive = 200ms});
  occupy(pool, held, 8);
  held.open();
  EXPECT_TRUE(eventually([&] {
    pool.submit(nothing).get();
    return pool.stats().threads == 1;
  }));
}

TEST(retirement, a_shorter_keep_alive_reaches_threads_that_are_asleep) {
  thread_pool pool({.core_threads = 0, .keep_alive = std::chrono::hours::max()});
  pool.submit(nothing).get();
  EXPECT_EQ(pool.stats().threads, 1);
  pool.resize({.keep_alive = 1ms});
  EXPECT_TRUE(comes_to(pool, &pool_stats::threads, 0));
}

TEST(retirement, never_strands_a_task) {
  thread_pool pool({.core_threads = 0, .max_threads = 2, .keep_alive = 0s});
  for (int round = 0; round < 5000; ++round) {
    ASSERT_TRUE(pool.submit(nothing).wait_for(timeout));
  }
}

TEST(resize, under_load_disturbs_no_task_and_an_invalid_change_changes_nothing) {
  std::atomic<std::uint64_t> runs = 0;
  thread_pool pool({.core_threads = 2, .max_threads = 4, .queue_capacity = 4});
  std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      pool.post([&](const std::stop_token& own) { runs += own.stop_requested() ? 0 : 1; });
    }
  });

  pool.resize({.core_threads = 8, .max_threads = 16});
  gate held;
  occupy(pool, held, 16);
  pool.resize({.core_threads = 1, .max_threads = 1});
  EXPECT_EQ(pool.stats().running, 16);
  held.open();
  EXPECT_TRUE(comes_to(pool, &pool_stats::threads, 1));

  EXPECT_THAT([&] { pool.resize({.core_threads = 5, .max_threads = 2, .queue_capacity = 99}); },
              throws_naming<std::invalid_argument>("core_threads"));
  load = {};
  const pool_stats totals = at_rest(pool);
  EXPECT_EQ(totals.core_threads, 1);
  EXPECT_EQ(totals.max_threads, 1);
  EXPECT_EQ(totals.queue_capacity, 4);
  EXPECT_EQ(totals.offered, runs + 16);
}

TEST(resize, more_threads_start_on_what_is_already_queued) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 3});
  EXPECT_EQ(fill(pool, held), 4);
  pool.resize({.max_threads = 4});
  EXPECT_TRUE(held.holds(4));
  held.open();
}

TEST(resize, the_bound_stays_exact_as_the_capacity_rises_and_falls) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 2});
  EXPECT_EQ(fill(pool, held), 3);
  pool.resize({.queue_capacity = 3000});
  EXPECT_EQ(fill(pool, held), 2998);
  pool.resize({.queue_capacity = 1});
  EXPECT_EQ(fill(pool, held), 0);
  held.open();
  EXPECT_EQ(at_rest(pool).completed, 3001);
  gate again;
  EXPECT_EQ(fill(pool, again), 2);
  again.open();
  pool.wait_idle();
}

}  // namespace
}  // namespace millrace::test
