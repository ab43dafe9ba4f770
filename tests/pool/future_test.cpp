// Futures: results, cancellation and expiry.

#include <atomic>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(futures, carry_void_references_and_move_only_results) {
  thread_pool pool(2);
  int target = 0;
  pool.submit([&] { target = 1; }).get();
  EXPECT_EQ(target, 1);
  EXPECT_EQ(&pool.submit([&]() -> int& { return target; }).get(), &target);
  EXPECT_EQ(*pool.submit([] { return std::make_unique<int>(5); }).get(), 5);
}

TEST(futures, get_rethrows_and_the_error_hook_is_not_called) {
  thread_pool pool({.hooks = {.on_error = [](const std::exception_ptr&) { ADD_FAILURE(); }}});
  auto result = pool.submit([]() -> int { throw std::range_error("mine"); });
  EXPECT_THROW(result.get(), std::range_error);
  EXPECT_EQ(at_rest(pool).failed, 1);
}

TEST(futures, a_spent_one_says_so) {
  thread_pool pool(1);
  auto result = pool.submit(nothing);
  result.get();
  EXPECT_FALSE(result.valid());
  EXPECT_THAT([&] { result.get(); }, throws_naming<std::logic_error>("empty"));
}

TEST(futures, outlive_their_pool) {
  auto result = thread_pool(1).submit([] { return 3; });
  EXPECT_FALSE(result.cancel());
  EXPECT_EQ(result.get(), 3);
}

TEST(futures, destroying_one_neither_waits_nor_cancels) {
  gate held;
  tally ran;
  thread_pool pool(1);
  occupy(pool, held);
  std::ignore = pool.submit([&] { ran.add(); });
  held.open();
  EXPECT_TRUE(ran.reaches(1));
}

TEST(futures, wake_all_who_wait) {
  gate held;
  thread_pool pool(1);
  const auto result = pool.submit(held.holder());
  std::vector<std::jthread> waiters(4);
  for (auto& each : waiters) {
    each = std::jthread([&] { EXPECT_TRUE(result.wait_for(timeout)); });
  }
  EXPECT_FALSE(result.wait_for(-1s));
  EXPECT_FALSE(result.wait_for(5ms));
  held.open();
}

TEST(futures, a_ready_one_has_freed_its_place_and_its_captures) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::reject{}});
  const auto captured = std::make_shared<int>();
  for (int round = 0; round < 5000; ++round) {
    const auto result = pool.submit([captured] {});
    ASSERT_TRUE(result.wait_for(timeout));
    ASSERT_EQ(captured.use_count(), 1);
  }
}

TEST(cancellation, a_queued_task_never_runs_and_its_place_comes_back) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  occupy(pool, held);
  // Far more rounds than the queue has slots.
  constexpr int rounds = 5000;
  for (int round = 0; round < rounds; ++round) {
    permit place = pool.try_reserve();
    ASSERT_TRUE(place);
    auto result = std::move(place).submit([] { ADD_FAILURE(); });
    ASSERT_TRUE(result.cancel());
    ASSERT_EQ(fate_of(result), discard_reason::cancelled);
  }
  EXPECT_EQ(fill(pool, held), 1);
  held.open();
  EXPECT_EQ(at_rest(pool).cancelled, rounds);
}

TEST(cancellation, a_running_task_sees_its_own_token_and_no_other_does) {
  tally started;
  thread_pool pool(2);
  const auto wait_for_stop = [&](const std::stop_token& stop) {
    started.add();
    return eventually([&] { return stop.stop_requested(); });
  };
  auto cancelled = pool.submit(wait_for_stop);
  auto neighbour = pool.submit(wait_for_stop);
  ASSERT_TRUE(started.reaches(2));
  EXPECT_FALSE(cancelled.cancel());
  EXPECT_TRUE(cancelled.get());
  EXPECT_FALSE(neighbour.wait_for(5ms));
  pool.shutdown_now();
  EXPECT_TRUE(neighbour.get());
}

TEST(cancellation, either_cancel_wins_or_the_task_runs) {
  thread_pool pool(2);
  for (int round = 0; round < 20'000; ++round) {
    bool ran = false;
    auto result = pool.submit([&] { ran = true; });
    const bool cancelled = result.cancel();
    ASSERT_TRUE(result.wait_for(timeout));
    ASSERT_NE(ran, cancelled);
  }
  at_rest(pool);
}

TEST(expiry, a_task_that_waited_too_long_does_not_run_late) {
  gate held;
  tally reported;
  thread_pool pool(
      {.max_threads = 1,
       .max_queue_wait = 20ms,
       .hooks = {.on_thread_start = held.holder(), .on_discard = [&](discard_reason reason) {
                   EXPECT_EQ(reason, discard_reason::expired);
                   reported.add();
                 }}});
  pool.post([] { ADD_FAILURE(); });
  auto late = pool.submit([] { ADD_FAILURE(); }, {.weight = 5});
  EXPECT_FALSE(late.wait_for(21ms));
  held.open();
  EXPECT_EQ(fate_of(late), discard_reason::expired);
  const pool_stats totals = at_rest(pool);
  EXPECT_EQ(totals.expired, 2);
  EXPECT_EQ(totals.bytes, 0);
  EXPECT_EQ(reported.count(), 2);
}

TEST(expiry, a_task_within_the_limit_runs) {
  thread_pool pool({.max_queue_wait = 1h});
  EXPECT_EQ(pool.submit([] { return 1; }).get(), 1);
}

}  // namespace
}  // namespace millrace::test
