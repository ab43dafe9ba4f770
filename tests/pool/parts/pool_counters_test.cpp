#include "pool/pool_counters.hpp"

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

class accounts : public testing::Test {
 protected:
  pool_stats report(std::uint32_t accepted, std::size_t unfinished) {
    pool_stats totals;
    counters.report(lock, totals, accepted, unfinished);
    return totals;
  }

  port::mutex mutex;
  waking_lock lock{mutex};
  pool_counters counters;
};

TEST_F(accounts, keep_a_workers_count_after_it_has_gone) {
  worker_counter worker;
  counters.add_worker(lock, worker);
  worker.begin_task();
  EXPECT_EQ(report(3, 3).running, 1);
  EXPECT_EQ(report(3, 3).queued, 2);
  worker.end_task(true);
  worker.begin_task();
  worker.end_task(false);
  counters.count(outcome::failed);
  counters.remove_worker(lock, worker);
  const pool_stats totals = report(3, 1);
  EXPECT_EQ(totals.completed, 2);
  EXPECT_EQ(totals.failed, 1);
  EXPECT_EQ(totals.running, 0);
}

TEST_F(accounts, count_offers_that_had_no_place) {
  counters.count_without_place(outcome::refused);
  counters.count_without_place(outcome::succeeded);
  const pool_stats totals = report(0, 0);
  EXPECT_EQ(totals.offered, 2);
  EXPECT_EQ(totals.ran_in_caller, 1);
}

TEST_F(accounts, offered_is_exact_past_32_bits_and_while_a_task_is_counted_twice) {
  constexpr std::size_t tasks = (std::size_t{1} << 32U) - 1;
  counters.count(outcome::cancelled);  // Its place has yet to be released.
  EXPECT_EQ(report(UINT32_MAX, tasks).offered, tasks);
  EXPECT_EQ(report(1, tasks + 2).offered, tasks + 2);
}

}  // namespace
}  // namespace millrace::detail
