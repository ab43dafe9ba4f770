// Promise 2, at the end of a pool's life: nothing vanishes.

#include <atomic>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(shutdown, every_round_of_create_run_destroy_ends) {
  for (std::size_t round = 0; round < 20'000; ++round) {
    std::atomic<int> runs = 0;
    {
      thread_pool pool({.max_threads = 1 + (round % 2), .queue_capacity = round % 3});
      for (int i = 0; i < 3; ++i) {
        pool.post([&] { ++runs; });
      }
    }
    ASSERT_EQ(runs, 3);
  }
}

// True for shutdown_now.
class either_shutdown : public testing::TestWithParam<bool> {
 protected:
  static std::size_t shut_down(thread_pool& pool) {
    if (GetParam()) {
      return pool.shutdown_now().size();
    }
    pool.shutdown();
    return 0;
  }

  void expect_accounts(thread_pool& pool, std::size_t handed_back) {
    EXPECT_EQ(offered, runs + refused + handed_back);
    const pool_stats totals = at_rest(pool);
    EXPECT_EQ(totals.offered, offered);
    EXPECT_EQ(totals.completed, runs);
    EXPECT_EQ(totals.handed_back, handed_back);
    offered = runs = refused = 0;
  }

  template <class F>
  bool offer(thread_pool& pool, F work) {
    ++offered;
    const bool accepted = !refusal_of([&] { pool.post(work); });
    refused += accepted ? 0 : 1;
    return accepted;
  }

  std::atomic<std::size_t> offered = 0;
  std::atomic<std::size_t> runs = 0;
  std::atomic<std::size_t> refused = 0;
};

TEST_P(either_shutdown, racing_eight_submitters_accounts_for_every_task) {
  for (std::size_t round = 0; round < 60; ++round) {
    thread_pool pool({.core_threads = 1, .max_threads = 3, .queue_capacity = round});
    std::vector<std::jthread> submitters(8);
    for (auto& each : submitters) {
      each = std::jthread([&] {
        while (offer(pool, [&] { ++runs; })) {
        }
      });
    }
    EXPECT_TRUE(eventually([&] { return runs > round; }));
    const std::size_t handed_back = shut_down(pool);
    submitters.clear();
    ASSERT_TRUE(pool.await_termination(timeout));
    expect_accounts(pool, handed_back);
  }
}

TEST_P(either_shutdown, midway_through_a_tree_runs_or_refuses_each_child) {
  for (std::size_t round = 0; round < 30; ++round) {
    std::function<void(int)> branch;
    thread_pool pool({.max_threads = 3, .queue_capacity = round});
    branch = [&](int depth) {
      ++runs;
      for (int child = 0; child < 2 && depth < 40; ++child) {
        offer(pool, [&, depth] { branch(depth + 1); });
      }
    };
    offer(pool, [&] { branch(0); });
    EXPECT_TRUE(eventually([&] { return runs > 100; }));
    const std::size_t handed_back = shut_down(pool);
    ASSERT_TRUE(pool.await_termination(timeout));
    EXPECT_GT(refused + handed_back, 0);
    expect_accounts(pool, handed_back);
  }
}

TEST_P(either_shutdown, twice_is_harmless) {
  thread_pool pool({.prestart = true});
  shut_down(pool);
  pool.shutdown();
  EXPECT_TRUE(pool.shutdown_now().empty());
  EXPECT_TRUE(pool.await_termination(timeout));
  EXPECT_TRUE(pool.await_termination(0s));
  pool.resize({.core_threads = 4, .max_threads = 4});
  EXPECT_EQ(pool.stats().threads, 0);
  EXPECT_EQ(pool.try_post(nothing), admission::shut_down);
}

INSTANTIATE_TEST_SUITE_P(at_once, either_shutdown, testing::Bool());

TEST(shutdown, returns_at_once_and_the_accepted_work_is_finished) {
  gate held;
  thread_pool pool({.max_threads = 2, .queue_capacity = 5});
  fill(pool, held);
  pool.shutdown();
  EXPECT_EQ(pool.stats().state, pool_state::draining);
  held.open();
  ASSERT_TRUE(pool.await_termination(timeout));
  EXPECT_EQ(pool.stats().completed, 7);
}

TEST(shutdown_now, termination_waits_for_a_task_that_ignores_its_token) {
  gate held;
  thread_pool pool(1);
  pool.post([&](const std::stop_token& stop) {
    held.pass();
    EXPECT_TRUE(stop.stop_requested());
  });
  ASSERT_TRUE(held.holds(1));
  EXPECT_EQ(pool.stats().state, pool_state::running);
  pool.shutdown_now();
  EXPECT_FALSE(pool.await_termination(10ms));
  EXPECT_EQ(pool.stats().state, pool_state::stopping);
  held.open();
  EXPECT_TRUE(pool.await_termination(timeout));
  EXPECT_EQ(pool.stats().state, pool_state::terminated);
}

TEST(shutdown_now, a_task_handed_back_can_be_run_moved_cancelled_or_destroyed) {
  gate held;
  thread_pool pool(1);
  occupy(pool, held);
  auto run = pool.submit([] { return 1; });
  EXPECT_TRUE(pool.submit(nothing).cancel());
  auto moved = pool.submit([] { return 2; });
  auto cancelled = pool.submit([] { ADD_FAILURE(); });
  auto destroyed = pool.submit([] { ADD_FAILURE(); });
  std::vector<task> left = pool.shutdown_now();
  held.open();
  ASSERT_EQ(left.size(), 4);

  thread_pool other(1);
  left[0]();
  other.post(std::move(left[1]));
  EXPECT_TRUE(cancelled.cancel());
  other.post(std::move(left[2]));
  left.clear();
  EXPECT_EQ(run.get(), 1);
  EXPECT_EQ(moved.get(), 2);
  EXPECT_EQ(fate_of(cancelled), discard_reason::cancelled);
  EXPECT_EQ(fate_of(destroyed), discard_reason::handed_back);
  EXPECT_EQ(at_rest(pool).handed_back, 4);
  EXPECT_EQ(at_rest(other).cancelled, 1);
}

TEST(wait_idle, covers_the_tasks_that_tasks_post) {
  std::atomic<int> runs = 0;
  thread_pool pool(3);
  for (int round = 1; round <= 2000; ++round) {
    pool.post([&] { pool.post([&] { ++runs; }); });
    pool.wait_idle();
    ASSERT_EQ(runs, round);
  }
}

}  // namespace
}  // namespace millrace::test
