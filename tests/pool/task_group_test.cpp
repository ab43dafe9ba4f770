#include <atomic>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include <millrace/task_group.hpp>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(task_groups, wait_for_their_own_tasks_only_and_for_those_that_these_post) {
  gate held;
  std::atomic<int> ran = 0;
  thread_pool pool({.max_threads = 3, .queue_capacity = 8});
  occupy(pool, held);
  task_group group(pool);
  for (int i = 0; i < 2000; ++i) {
    group.post([&] { group.post([&] { ++ran; }); });
  }
  ASSERT_TRUE(group.wait_for(timeout));
  EXPECT_EQ(ran, 2000);
  EXPECT_EQ(pool.stats().running + pool.stats().queued, 1);
  held.open();
}

TEST(task_groups, rethrow_the_first_exception_once_all_have_ended_and_are_then_as_new) {
  int ran = 0;
  thread_pool pool({.max_threads = 1, .hooks = {.on_error = [](const auto&) { ADD_FAILURE(); }}});
  task_group group(pool);
  group.post([] { throw std::runtime_error("first"); });
  group.post([] { throw std::runtime_error("second"); });
  group.post([&] { ++ran; });
  EXPECT_THAT([&] { group.wait(); }, throws_naming<std::runtime_error>("first"));
  EXPECT_EQ(ran, 1);
  group.post([&] { ++ran; });
  group.wait();
  EXPECT_EQ(ran, 2);
}

TEST(task_groups, nest_inside_the_tasks_of_a_small_pool) {
  for (const std::size_t threads : {1U, 3U}) {
    for (const std::size_t capacity : {0U, 2U, 1000U}) {
      thread_pool pool({.max_threads = threads, .queue_capacity = capacity});
      std::function<int(int)> fibonacci = [&](int n) {
        int one = n;
        int other = 0;
        task_group group(pool);
        if (n >= 2) {
          group.post([&] { one = fibonacci(n - 1); });
          group.post([&] { other = fibonacci(n - 2); });
        }
        group.wait();
        return one + other;
      };
      auto result = pool.submit([&] { return fibonacci(14); });
      ASSERT_TRUE(result.wait_for(timeout));
      EXPECT_EQ(result.get(), 377);
    }
  }
}

TEST(task_groups, keep_keys_rates_and_delays_when_the_only_worker_waits) {
  std::vector<int> order;
  thread_pool pool({.max_threads = 1, .rate = {.starts = 1000}});
  auto parent = pool.submit([&] {
    task_group group(pool);
    pool.post([&] { order.push_back(0); }, {.key = 1});
    group.post([&] { order.push_back(1); }, {.key = 1});
    group.post([&] { order.push_back(2); }, {.key = 1, .delay = 5ms});
    group.wait();
  });
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2));
}

TEST(task_groups, cancel_frees_places_stops_what_runs_and_leaves_the_rest_of_the_pool_alone) {
  tally started;
  bool stopped = false;
  thread_pool pool(1);
  task_group group(pool);
  group.post([&](const std::stop_token& stop) {
    started.add();
    stopped = eventually([&] { return stop.stop_requested(); });
  });
  ASSERT_TRUE(started.reaches(1));
  const auto never = [] { ADD_FAILURE(); };
  group.post(never);
  group.post(never, {.key = 1});
  group.post(never, {.delay = 1h});
  auto bystander = pool.submit(nothing, {.key = 1});
  EXPECT_FALSE(group.wait_for(0s));
  group.cancel();
  group.post(never);
  EXPECT_EQ(group.try_post(never), admission::cancelled);
  ASSERT_TRUE(group.wait_for(timeout));
  EXPECT_TRUE(stopped);
  EXPECT_EQ(fate_of(bystander), std::nullopt);
  EXPECT_EQ(at_rest(pool).cancelled, 5);

  group.post([&](const std::stop_token& stop) { stopped = stop.stop_requested(); });
  group.wait();
  EXPECT_FALSE(stopped);
}

TEST(task_groups, cancel_ends_a_wait_for_a_place) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  occupy(pool, held);
  task_group group(pool);
  EXPECT_EQ(group.try_post(nothing), admission::full);
  EXPECT_EQ(group.try_post(nothing, 1ms), admission::timed_out);
  std::jthread submitter([&] { group.post([] { ADD_FAILURE(); }); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  group.cancel();
  EXPECT_TRUE(comes_to(pool, &pool_stats::cancelled, 1));
  held.open();
}

TEST(task_groups, may_be_cancelled_but_not_waited_for_by_their_own_task) {
  thread_pool pool(1);
  task_group group(pool);
  group.post([&](const std::stop_token& stop) {
    group.post([] { ADD_FAILURE(); });
    group.cancel();
    EXPECT_TRUE(stop.stop_requested());
    group.wait();
  });
  EXPECT_THAT([&] { std::ignore = group.wait_for(timeout); },
              throws_naming<std::logic_error>("itself"));
}

TEST(task_groups, tell_of_a_task_that_never_ran) {
  gate held;
  auto pool = std::make_unique<thread_pool>(
      pool_options{.max_threads = 1, .queue_capacity = 1, .when_full = overflow::drop_oldest{}});
  occupy(*pool, held);
  task_group group(*pool);
  const auto reason = [&] {
    return reason_thrown<discarded>([&] { EXPECT_TRUE(group.wait_for(timeout)); });
  };
  group.post(nothing);
  auto newer = pool->submit(nothing);
  EXPECT_EQ(reason(), discard_reason::dropped);
  EXPECT_TRUE(newer.cancel());
  group.post(nothing);
  pool->shutdown_now();
  EXPECT_EQ(reason(), discard_reason::handed_back);
  held.open();
  pool.reset();
  EXPECT_EQ(refusal_of([&] { group.post(nothing); }), admission::shut_down);
}

TEST(task_groups, wait_in_their_destructor_and_report_what_nobody_collected) {
  tally errors;
  int ran = 0;
  thread_pool pool({.max_threads = 1, .hooks = {.on_error = [&](const auto&) { errors.add(); }}});
  {
    task_group group(pool);
    group.post([] { throw std::runtime_error("uncollected"); });
    group.post([&] { ++ran; }, {.delay = 5ms});
  }
  EXPECT_EQ(ran, 1);
  EXPECT_EQ(errors.count(), 1);
}

TEST(task_groups, cancel_in_their_destructor_during_unwinding) {
  thread_pool pool(1);
  const auto leave_by_throwing = [&] {
    task_group group(pool);
    group.post(nothing, {.delay = 1h});
    throw std::runtime_error("unwinding");
  };
  EXPECT_THROW(leave_by_throwing(), std::runtime_error);
  EXPECT_EQ(at_rest(pool).cancelled, 1);
}

TEST(task_groups, may_be_destroyed_by_their_own_last_task) {
  gate held;
  thread_pool pool(1);
  auto group = std::make_shared<task_group>(pool);
  group->post([&held, group] { held.pass(); });
  group.reset();
  held.open();
  EXPECT_TRUE(comes_to(pool, &pool_stats::completed, 1));
}

TEST(task_groups, may_be_destroyed_by_a_task_before_its_post_has_returned) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  const permit place = pool.reserve();
  auto group = std::make_unique<task_group>(pool);
  group->post([&] { group.reset(); });
  EXPECT_EQ(group, nullptr);
}

TEST(task_groups, the_only_worker_runs_what_can_start_before_it_waits_for_a_delay) {
  thread_pool pool(1);
  auto parent = pool.submit([&] {
    task_group group(pool);
    group.post([] { ADD_FAILURE(); }, {.delay = 1h});
    group.post([&] { group.post([&] { group.cancel(); }, {.delay = 1ms}); });
    group.wait();
  });
  EXPECT_EQ(fate_of(parent), std::nullopt);
  pool.shutdown();
}

TEST(task_groups, cancel_ends_a_callers_wait_for_its_turn) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  pool.post(held.holder(), {.key = 1});
  task_group group(pool);
  std::jthread submitter([&] { group.post([] { ADD_FAILURE(); }, {.key = 1}); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  group.cancel();
  EXPECT_TRUE(comes_to(pool, &pool_stats::cancelled, 1));
  held.open();
}

TEST(task_groups, may_be_waited_for_by_several_threads) {
  std::atomic<int> ran = 0;
  thread_pool pool(2);
  task_group group(pool);
  for (int i = 0; i < 1000; ++i) {
    group.post([&] { ++ran; }, {.delay = (i % 5) * 1ms});
  }
  std::vector<std::jthread> waiters(3);
  for (std::jthread& each : waiters) {
    each = std::jthread([&] {
      EXPECT_TRUE(group.wait_for(timeout));
      EXPECT_EQ(ran, 1000);
    });
  }
}

}  // namespace
}  // namespace millrace::test
