// The overflow policies.

#include <algorithm>
#include <stdexcept>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

pool_options one_thread(std::size_t capacity, overflow::policy policy) {
  return {.max_threads = 1, .queue_capacity = capacity, .when_full = std::move(policy)};
}

// Submits five tasks to a held-up pool with room for two, and says which were dropped.
std::vector<int> dropped_under(overflow::policy policy) {
  gate held;
  tally reported;
  pool_options options = one_thread(2, std::move(policy));
  options.hooks.on_discard = [&](discard_reason reason) {
    EXPECT_EQ(reason, discard_reason::dropped);
    reported.add();
  };
  thread_pool pool(options);
  auto running = pool.submit(held.holder());
  EXPECT_TRUE(held.holds(1));
  std::vector<future<void>> results(5);
  std::ranges::generate(results, [&] { return pool.submit(nothing); });
  held.open();

  EXPECT_EQ(fate_of(running), std::nullopt);
  std::vector<int> dropped;
  for (int i = 0; auto& each : results) {
    if (fate_of(each) == discard_reason::dropped) {
      dropped.push_back(i);
    }
    ++i;
  }
  EXPECT_EQ(at_rest(pool).dropped, dropped.size());
  EXPECT_EQ(reported.count(), dropped.size());
  return dropped;
}

TEST(overflow_policy, drop_oldest_keeps_the_running_and_the_newest) {
  EXPECT_THAT(dropped_under(overflow::drop_oldest{}), testing::ElementsAre(0, 1, 2));
}

TEST(overflow_policy, drop_newest_keeps_the_oldest) {
  EXPECT_THAT(dropped_under(overflow::drop_newest{}), testing::ElementsAre(2, 3, 4));
}

TEST(overflow_policy, drop_oldest_drops_the_new_task_when_none_is_queued) {
  gate held;
  thread_pool pool(one_thread(0, overflow::drop_oldest{}));
  occupy(pool, held);
  auto late = pool.submit(nothing);
  EXPECT_EQ(fate_of(late), discard_reason::dropped);
  held.open();
  EXPECT_EQ(at_rest(pool).completed, 1);
}

TEST(overflow_policy, drop_oldest_drops_as_many_as_a_heavy_task_needs) {
  gate held;
  thread_pool pool({.max_threads = 1, .byte_budget = 30, .when_full = overflow::drop_oldest{}});
  occupy(pool, held);
  for (const std::size_t weight : {10U, 10U, 10U, 20U}) {
    pool.post(nothing, {.weight = weight});
  }
  held.open();
  EXPECT_EQ(at_rest(pool).dropped, 2);
}

TEST(overflow_policy, drop_oldest_drops_nothing_for_the_sake_of_those_who_wait) {
  for (const task_options options : {task_options{}, task_options{.weight = 10}}) {
    gate held;
    std::vector<permit> given;
    thread_pool pool({.max_threads = 1,
                      .queue_capacity = 4,
                      .byte_budget = 40,
                      .when_full = overflow::drop_oldest{}});
    occupy(pool, held);
    for (int i = 0; i < 4; ++i) {
      pool.post(nothing, options);
    }
    for (int i = 0; i < 8; ++i) {
      pool.async_reserve([&](permit place) { given.push_back(std::move(place)); }, {}, options);
    }
    auto newest = pool.submit(nothing, {.weight = 2 * options.weight});
    EXPECT_EQ(pool.stats().dropped, options.weight == 0 ? 1 : 2);
    EXPECT_EQ(pool.stats().bytes, 4 * options.weight);
    EXPECT_TRUE(given.empty());
    pool.shutdown();
    held.open();
    EXPECT_EQ(fate_of(newest), std::nullopt);
  }
}

TEST(overflow_policy, drop_oldest_keeps_nothing_for_a_task_that_still_does_not_fit) {
  gate held;
  thread_pool pool({.max_threads = 1, .byte_budget = 30, .when_full = overflow::drop_oldest{}});
  pool.post(held.holder(), {.weight = 20});
  EXPECT_TRUE(held.holds(1));
  pool.post(nothing, {.weight = 10});
  auto heavy = pool.submit(nothing, {.weight = 15});
  EXPECT_EQ(fate_of(heavy), discard_reason::dropped);
  EXPECT_EQ(pool.stats().bytes, 20);
  EXPECT_EQ(pool.stats().reserved, 0);
  held.open();
  EXPECT_EQ(at_rest(pool).dropped, 2);
}

TEST(overflow_policy, drop_oldest_brings_a_pool_that_has_shrunk_within_its_bound) {
  gate held;
  thread_pool pool(one_thread(4, overflow::drop_oldest{}));
  occupy(pool, held);
  for (int i = 0; i < 4; ++i) {
    pool.post(nothing);
  }
  pool.resize({.queue_capacity = 2});
  pool.post(nothing);
  EXPECT_EQ(pool.stats().queued, 2);
  held.open();
  EXPECT_EQ(at_rest(pool).dropped, 3);
}

TEST(overflow_policy, reject_names_the_pool_and_the_cause) {
  gate held;
  thread_pool pool(
      {.name = "io", .max_threads = 1, .queue_capacity = 0, .when_full = overflow::reject{}});
  occupy(pool, held);
  EXPECT_THAT([&] { pool.post(nothing); }, throws_naming<rejected>("'io' is full"));
  EXPECT_EQ(refusal_of([&] { std::ignore = pool.reserve(); }), admission::full);
  held.open();
}

TEST(overflow_policy, caller_runs_on_the_submitters_thread_until_shutdown) {
  gate held;
  thread_pool pool(one_thread(0, overflow::caller_runs{}));
  occupy(pool, held);
  EXPECT_EQ(pool.submit([] { return std::this_thread::get_id(); }).get(),
            std::this_thread::get_id());
  pool.shutdown();
  EXPECT_EQ(refusal_of([&] { pool.post([] { ADD_FAILURE(); }); }), admission::shut_down);
  held.open();
  EXPECT_EQ(at_rest(pool).ran_in_caller, 1);
}

TEST(overflow_policy, retry_tries_again_until_there_is_a_place) {
  for (const interval every : {interval(0ms), interval(1ms)}) {
    gate held;
    tally ran;
    thread_pool pool(one_thread(0, overflow::retry{every}));
    occupy(pool, held);
    const std::jthread submitter([&] { pool.post([&] { ran.add(); }); });
    ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
    held.open();
    EXPECT_TRUE(ran.reaches(1));
  }
}

TEST(overflow_policy, shutdown_ends_a_retry_with_a_refusal) {
  gate held;
  tally refused;
  thread_pool pool(one_thread(0, overflow::retry{1h}));
  occupy(pool, held);
  const std::jthread submitter([&] {
    EXPECT_EQ(refusal_of([&] { pool.post(nothing); }), admission::shut_down);
    refused.add();
  });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  pool.shutdown();
  EXPECT_TRUE(refused.reaches(1));
  held.open();
}

TEST(overflow_policy, a_handler_gets_the_task_and_the_reason) {
  gate held;
  std::vector<task> kept;
  std::vector<admission> reasons;
  thread_pool pool(one_thread(0, [&](task work, admission reason) {
    kept.push_back(std::move(work));
    reasons.push_back(reason);
  }));
  occupy(pool, held);
  auto run_later = pool.submit([] { return 7; });
  pool.shutdown();
  auto never_run = pool.submit([] { return 8; });
  held.open();

  ASSERT_THAT(reasons, testing::ElementsAre(admission::full, admission::shut_down));
  kept.front()();
  kept.clear();
  EXPECT_EQ(run_later.get(), 7);
  EXPECT_EQ(fate_of(never_run), discard_reason::dropped);
  EXPECT_EQ(at_rest(pool).diverted, 2);
}

TEST(overflow_policy, what_a_handler_throws_reaches_the_submitter) {
  thread_pool pool(one_thread(0, [](task&&, admission) { throw std::range_error("mine"); }));
  const permit only = pool.reserve();
  EXPECT_THROW(pool.post(nothing), std::range_error);
  EXPECT_EQ(at_rest(pool).diverted, 1);
}

TEST(overflow_policy, try_post_ignores_every_policy) {
  for (const overflow::policy& policy : std::vector<overflow::policy>{
           overflow::block{}, overflow::caller_runs{}, overflow::drop_oldest{},
           overflow::drop_newest{}, overflow::retry{}, [](task&&, admission) { ADD_FAILURE(); }}) {
    gate held;
    thread_pool pool(one_thread(1, policy));
    EXPECT_EQ(fill(pool, held), 2);
    held.open();
    EXPECT_EQ(at_rest(pool).completed, 2);
  }
}

}  // namespace
}  // namespace millrace::test
