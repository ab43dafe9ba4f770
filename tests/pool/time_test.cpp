// On the real clock these check only what no stall can break. The explorer has the exact times.

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(delays, never_let_a_task_start_early_under_any_verb) {
  using clock = std::chrono::steady_clock;
  thread_pool pool(2);
  for (int i = 0; i < 200; ++i) {
    const auto delay = (i * 37 % 20) * 1ms;
    const auto check = [due = clock::now() + delay] { EXPECT_GE(clock::now(), due); };
    const task_options options{.delay = delay};
    if (i % 4 == 0) {
      pool.post(check, options);
    } else if (i % 4 == 1) {
      std::ignore = pool.submit(check, options);
    } else if (i % 4 == 2) {
      EXPECT_EQ(pool.try_post(check, options), admission::accepted);
    } else {
      pool.reserve(options).post(check);
    }
  }
  pool.wait_idle();
  EXPECT_EQ(pool.stats().completed, 200);
}

TEST(delays, hold_a_place_and_no_thread_until_cancelled) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 1, .when_full = overflow::reject{}});
  auto later = pool.submit(nothing, {.weight = 5, .delay = 1h});
  EXPECT_TRUE(pool.submit(nothing).wait_for(timeout));
  auto never = pool.submit(nothing, {.delay = std::chrono::hours::max()});
  const pool_stats now = pool.stats();
  EXPECT_EQ(now.queued, 2);
  EXPECT_EQ(now.delayed, 2);
  EXPECT_EQ(now.reserved, 0);
  EXPECT_EQ(now.bytes, 5);
  EXPECT_EQ(pool.try_post(nothing), admission::full);
  EXPECT_TRUE(later.cancel());
  EXPECT_TRUE(never.cancel());
  EXPECT_EQ(at_rest(pool).bytes, 0);
}

TEST(delays, join_their_keys_order_when_due_even_if_every_worker_is_busy) {
  gate held;
  std::string order;
  thread_pool pool(1);
  occupy(pool, held);
  pool.post([&] { order += "never"; }, {.key = 1, .delay = 1h});
  pool.post([&] { order += 'a'; }, {.key = 1});
  pool.post([&] { order += 'b'; }, {.key = 1, .delay = 1ms});
  ASSERT_TRUE(comes_to(pool, &pool_stats::delayed, 1));
  auto last = pool.submit([&] { order += 'c'; }, {.key = 1});
  held.open();
  ASSERT_TRUE(last.wait_for(timeout));
  EXPECT_EQ(order, "abc");
}

TEST(delays, bring_back_a_pool_whose_threads_have_all_retired) {
  thread_pool pool({.core_threads = 0, .max_threads = 1, .keep_alive = 0s});
  EXPECT_TRUE(pool.submit(nothing, {.delay = 20ms}).wait_for(timeout));
}

TEST(delays, are_not_waited_for_by_a_shutdown) {
  std::vector<discard_reason> reasons;
  future<void> later;
  {
    thread_pool pool(
        {.hooks = {.on_discard = [&](discard_reason why) { reasons.push_back(why); }}});
    later = pool.submit(nothing, {.key = 1, .delay = 1h});
    pool.post(nothing, {.delay = 1h});
    pool.shutdown();
    ASSERT_TRUE(pool.await_termination(timeout));
    EXPECT_EQ(at_rest(pool).dropped, 2);
  }
  EXPECT_EQ(fate_of(later), discard_reason::not_due);
  EXPECT_THAT(reasons, testing::ElementsAre(discard_reason::not_due, discard_reason::not_due));
}

TEST(delays, are_handed_back_by_shutdown_now_in_the_order_of_their_times) {
  std::vector<task> unstarted;
  future<int> sooner;
  {
    thread_pool pool(1);
    pool.post([] { throw std::runtime_error("posted"); }, {.delay = 2h});
    sooner = pool.submit([] { return 7; }, {.delay = 1h});
    unstarted = pool.shutdown_now();
    EXPECT_EQ(at_rest(pool).handed_back, 2);
  }
  ASSERT_EQ(unstarted.size(), 2);
  unstarted[0]();
  EXPECT_EQ(sooner.get(), 7);
  EXPECT_THAT([&] { unstarted[1](); }, throws_naming<std::runtime_error>("posted"));
}

TEST(delays, are_safe_from_drop_oldest) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::drop_oldest{}});
  auto later = pool.submit(nothing, {.delay = 1h});
  auto newest = pool.submit(nothing);
  EXPECT_EQ(fate_of(newest), discard_reason::dropped);
  EXPECT_TRUE(later.cancel());
}

TEST(delays, make_a_caller_wait_for_a_place_rather_than_run_the_task) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  occupy(pool, held);
  std::jthread caller([&] { pool.post(nothing, {.delay = 1h}); });
  EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  held.open();
  EXPECT_TRUE(comes_to(pool, &pool_stats::delayed, 1));
}

TEST(delays, are_refused_to_a_task_of_a_full_pool) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  auto parent = pool.submit([&] { pool.post(nothing, {.delay = 1ms}); });
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_THAT([&] { parent.get(); }, throws_naming<rejected>("delayed task"));
}

TEST(delays, hold_for_a_child_that_the_only_worker_waits_for) {
  using clock = std::chrono::steady_clock;
  thread_pool pool(1);
  const auto start = clock::now();
  auto parent = pool.submit([&] { return pool.submit(clock::now, {.delay = 20ms}).get(); });
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_GE(parent.get() - start, 20ms);
}

TEST(periodic_tasks, go_on_after_a_throw_never_overlap_and_stop_with_their_handle) {
  tally errors;
  std::atomic<int> inside = 0;
  thread_pool pool({.max_threads = 4, .hooks = {.on_error = [&](const auto&) { errors.add(); }}});
  {
    const periodic tick = pool.every(1us, [&, owned = std::make_unique<int>()]() mutable {
      EXPECT_EQ(++inside, 1);
      std::this_thread::yield();
      --inside;
      throw std::runtime_error(std::to_string(++*owned));
    });
    EXPECT_TRUE(errors.reaches(100));
  }
  const pool_stats last = at_rest(pool);
  EXPECT_EQ(last.completed, errors.count());
  EXPECT_EQ(last.reserved, 0);
}

TEST(periodic_tasks, keep_their_one_place_in_a_pool_that_is_full_or_has_shrunk) {
  tally ran;
  thread_pool pool({.max_threads = 1, .queue_capacity = 2, .per_key = {.places = 1}});
  const periodic tick = pool.every(100us, [&] { ran.add(); }, {.weight = 3, .key = "tick"});
  const permit first = pool.reserve();
  const permit second = pool.reserve();
  for (const std::size_t runs : {20U, 40U}) {
    EXPECT_TRUE(eventually([&] {
      EXPECT_EQ(pool.try_reserve().status(), admission::full);
      EXPECT_EQ(pool.stats().bytes, 3);
      return ran.count() >= runs;
    }));
    pool.resize({.queue_capacity = 0});
  }
}

TEST(periodic_tasks, are_asked_to_stop_by_cancel_and_waited_for_by_the_destructor) {
  tally started;
  bool ended = false;
  thread_pool pool(1);
  {
    periodic tick = pool.every(1h,
                               [&](const std::stop_token& stop) {
                                 started.add();
                                 ended = eventually([&] { return stop.stop_requested(); });
                               },
                               {.delay = 1ns});
    ASSERT_TRUE(started.reaches(1));
    tick.cancel();
  }
  EXPECT_TRUE(ended);
  EXPECT_EQ(at_rest(pool).offered, 1);
}

TEST(periodic_tasks, may_destroy_their_own_handle) {
  gate held;
  thread_pool pool(1);
  periodic tick;
  tick = pool.every(1ms, [&] {
    held.pass();
    tick = {};
  });
  held.open();
  ASSERT_TRUE(comes_to(pool, &pool_stats::completed, 1));
  EXPECT_EQ(at_rest(pool).offered, 1);
}

TEST(periodic_tasks, hold_up_neither_wait_idle_nor_shutdown_and_may_outlive_their_pool) {
  const auto captured = std::make_shared<int>();
  periodic tick;
  {
    thread_pool pool(1);
    tick = pool.every(1h, [captured] {});
    pool.wait_idle();
    EXPECT_EQ(pool.stats().delayed, 1);
  }
  tick.cancel();
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(periodic_tasks, never_seem_to_hold_two_places) {
  tally ran;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  const periodic tick = pool.every(1ns, [&] { ran.add(); });
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while (ran.count() < 2000 && std::chrono::steady_clock::now() < deadline) {
    ASSERT_TRUE(pool.try_reserve());
  }
}

TEST(periodic_tasks, lose_no_run_to_drop_oldest) {
  for (const bool prioritised : {false, true}) {
    gate held;
    tally ran;
    thread_pool pool({.max_threads = 1,
                      .queue_capacity = 2,
                      .when_full = overflow::drop_oldest{},
                      .make_queue = prioritised ? make_priority_queue : nullptr});
    occupy(pool, held);
    const periodic tick = pool.every(1h, [&] { ran.add(); }, {.delay = 1ns});
    ASSERT_TRUE(comes_to(pool, &pool_stats::delayed, 0));
    for (int i = 0; i < 5; ++i) {
      pool.post(nothing);
    }
    held.open();
    EXPECT_TRUE(ran.reaches(1));
    pool.wait_idle();
    EXPECT_EQ(pool.stats().dropped, 4);
    EXPECT_EQ(pool.stats().completed, 3);
  }
}

TEST(periodic_tasks, are_cancelled_by_shutdown_now_rather_than_handed_back) {
  thread_pool pool(1);
  const periodic tick = pool.every(1h, nothing);
  EXPECT_THAT(pool.shutdown_now(), testing::IsEmpty());
  EXPECT_EQ(at_rest(pool).cancelled, 1);
}

TEST(periodic_tasks, are_refused_intact_with_the_reason) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::reject{}});
  EXPECT_THAT([&] { std::ignore = pool.every(0s, nothing); },
              throws_naming<std::invalid_argument>("period"));
  const permit place = pool.reserve();
  auto work = [owned = std::make_unique<int>(7)] { return *owned; };
  EXPECT_EQ(refusal_of([&] { std::ignore = pool.every(1s, std::move(work)); }), admission::full);
  EXPECT_EQ(work(), 7);  // NOLINT(bugprone-use-after-move)
}

}  // namespace
}  // namespace millrace::test
