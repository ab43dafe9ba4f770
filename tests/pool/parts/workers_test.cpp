// idle_workers and worker_set.

#include <atomic>
#include <mutex>

#include <gtest/gtest.h>

#include "pool/idle_workers.hpp"
#include "pool/worker_set.hpp"
#include "support/signals.hpp"

namespace millrace::detail {
namespace {

TEST(idle_workers, wakes_the_latest_sleeper_and_no_other_while_that_one_searches) {
  port::mutex mutex;
  waking_lock lock(mutex);
  idle_workers idle;
  idle_workers::sleeper earlier;
  idle_workers::sleeper later;
  EXPECT_FALSE(idle.all_asleep());
  idle.add_sleeper(lock, earlier);
  idle.add_sleeper(lock, later);
  EXPECT_TRUE(idle.all_asleep());

  idle.unpark_one(lock);
  idle.unpark_one(lock);
  idle.unpark(lock, later);
  EXPECT_TRUE(later.park_until(port::now()));
  EXPECT_FALSE(earlier.park_until(port::now()));
  EXPECT_EQ(idle.searchers(), 1);

  idle.start_searching();
  EXPECT_FALSE(idle.stop_searching());
  EXPECT_TRUE(idle.stop_searching()) << "the last searcher must wake the next";
  idle.unpark_all(lock);
  EXPECT_TRUE(earlier.park_until(port::now()));
  EXPECT_FALSE(idle.stop_searching());
}

// A set whose threads exit once the test lets them.
struct held_threads {
  explicit held_threads(const pool_options& options) : set(options) {
    set.set_limits(limits::from(options));
  }

  worker_set::thread_main body() {
    return [this](worker_set::handle self) {
      held.pass();
      std::unique_lock lock(mutex);
      port::thread predecessor = set.exit(self);
      lock.unlock();
      exited.add();
      predecessor.join();
      ++ended;
    };
  }

  void join_all(std::size_t threads) {
    held.open();
    ASSERT_TRUE(exited.reaches(threads));
    EXPECT_FALSE(set.has_threads());
    set.join();
    EXPECT_EQ(ended, threads);
  }

  test::gate held;
  test::tally exited;
  std::atomic<std::size_t> ended = 0;
  std::mutex mutex;
  worker_set set;
};

TEST(worker_set, says_when_to_grow_in_either_order_and_joins_every_thread) {
  for (const growth_order order : {growth_order::threads_first, growth_order::queue_first}) {
    held_threads threads(
        {.core_threads = 1, .max_threads = 2, .queue_capacity = 5, .growth = order});
    worker_set& set = threads.set;
    EXPECT_EQ(set.grows_above(), 0);
    set.start_worker(threads.body());
    set.start_helper(threads.body());
    EXPECT_EQ(set.grows_above(), order == growth_order::threads_first ? 1 : 6);
    set.start_worker(threads.body());
    EXPECT_EQ(set.grows_above(), worker_set::never_grows);
    set.retire();
    EXPECT_NE(set.grows_above(), worker_set::never_grows);
    pool_stats totals;
    set.report(totals);
    EXPECT_EQ(totals.threads, 1);
    EXPECT_EQ(totals.peak_threads, 2);
    threads.join_all(3);
  }
}

}  // namespace
}  // namespace millrace::detail
