// Tasks that wait for, or post to, the keys of their own pool.

#include <atomic>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include <millrace/task_group.hpp>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

TEST(keys_in_a_task, waiting_for_a_later_task_of_its_own_key_fails_at_once) {
  for (const interval delay : {interval{}, interval(1h)}) {
    thread_pool pool(4);
    auto parent =
        pool.submit([&] { pool.submit(nothing, {.key = 1, .delay = delay}).get(); }, {.key = 1});
    ASSERT_TRUE(parent.wait_for(timeout));
    EXPECT_THAT([&] { parent.get(); }, throws_naming<std::logic_error>("its own key"));
  }
}

TEST(keys_in_a_task, it_may_wait_for_one_if_the_key_runs_two_at_once) {
  thread_pool pool({.max_threads = 1, .per_key = {.concurrency = 2}});
  auto parent =
      pool.submit([&] { return pool.submit([] { return 7; }, {.key = 1}).get(); }, {.key = 1});
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_EQ(parent.get(), 7);
}

TEST(keys_in_a_task, the_only_worker_runs_what_its_child_is_behind_and_nothing_else) {
  for (const std::size_t capacity : {1U, 2U, 100U}) {
    std::vector<int> order;
    thread_pool pool({.max_threads = 1, .queue_capacity = capacity + 1});
    auto parent = pool.submit([&] {
      pool.post([&] { order.push_back(-1); });
      for (int i = 0; i < 4; ++i) {
        pool.post([&order, i] { order.push_back(i); }, {.key = "children"});
      }
      pool.submit([&] { order.push_back(4); }, {.key = "children"}).get();
    });
    ASSERT_TRUE(parent.wait_for(timeout));
    at_rest(pool);
    EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3, 4, -1));
  }
}

TEST(keys_in_a_task, posting_to_its_own_key_on_a_full_pool_is_refused) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  auto parent = pool.submit([&] { pool.post(nothing, {.key = 1}); }, {.key = 1});
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_THAT([&] { parent.get(); }, throws_naming<rejected>("a turn in that key"));
}

TEST(keys_in_a_task, two_that_post_to_each_others_key_on_a_full_pool_both_end) {
  tally started;
  std::atomic<int> refused = 0;
  thread_pool pool({.max_threads = 2, .queue_capacity = 0});
  for (const int key : {0, 1}) {
    pool.post(
        [&, key] {
          started.add();
          EXPECT_TRUE(started.reaches(2));
          refused += refusal_of([&] { pool.post(nothing, {.key = 1 - key}); }) ? 1 : 0;
        },
        {.key = key});
  }
  ASSERT_TRUE(comes_to(pool, &pool_stats::completed, 3));
  at_rest(pool);
  EXPECT_EQ(refused, 1);
}

TEST(keys_in_a_task, a_pipeline_of_keys_loses_nothing_on_a_full_pool) {
  constexpr int items = 2000;
  int written = 0;
  thread_pool pool({.max_threads = 4, .queue_capacity = 16});
  const auto write = [&] { ++written; };
  const auto parse = [&] { pool.post(write, {.key = "write"}); };
  for (int i = 0; i < items; ++i) {
    pool.post([&] { pool.post(parse, {.key = "parse"}); }, {.key = i % 8});
  }
  EXPECT_EQ(at_rest(pool).refused, 0);
  EXPECT_EQ(written, items);
}

TEST(keys_in_a_task, a_key_whose_task_waits_for_something_else_is_waited_for) {
  gate held;
  thread_pool pool({.max_threads = 3, .queue_capacity = 0});
  const auto unrelated = pool.submit(held.holder());
  ASSERT_TRUE(held.holds(1));
  pool.post([&] { unrelated.wait(); }, {.key = 1});
  auto poster = pool.submit([&] { pool.post(nothing, {.key = 1}); });
  EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  held.open();
  EXPECT_EQ(fate_of(poster), std::nullopt);
}

TEST(keys_in_a_task, waiting_for_its_own_key_through_other_tasks_fails_too) {
  tally started;
  std::atomic<int> failed = 0;
  thread_pool pool(4);
  const auto wait_for = [&](future<void> awaited) {
    try {
      awaited.get();
    } catch (const std::logic_error&) {
      ++failed;
    }
  };
  const auto await_key = [&](int key) {
    started.add();
    EXPECT_TRUE(started.reaches(2));
    wait_for(pool.submit(nothing, {.key = key}));
  };
  pool.post([&] { await_key(2); }, {.key = 1});
  pool.post(
      [&] {
        auto go_between = pool.submit([&] { await_key(1); });
        EXPECT_TRUE(started.reaches(2));
        wait_for(std::move(go_between));
      },
      {.key = 2});
  ASSERT_TRUE(comes_to(pool, &pool_stats::completed, 5));
  EXPECT_EQ(failed, 1);
}

TEST(keys_in_a_task, one_that_is_run_on_top_of_the_task_that_it_waits_for_fails) {
  gate held;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  const auto beneath = pool.submit([&] {
    held.pass();
    pool.post(nothing, {.key = "log"});
  });
  auto on_top = pool.submit([&] { beneath.wait(); }, {.key = "log"});
  held.open();
  ASSERT_TRUE(beneath.wait_for(timeout));
  EXPECT_THAT([&] { on_top.get(); }, throws_naming<std::logic_error>("waits for it"));
}

TEST(keys_in_a_task, one_whose_group_waits_for_its_key_gets_the_error_from_the_group) {
  tally started;
  thread_pool pool(2);
  const auto in_key = [&] {
    task_group group(pool);
    group.post([&] {
      started.add();
      pool.submit(nothing, {.key = 1}).get();
    });
    EXPECT_TRUE(started.reaches(1));
    EXPECT_TRUE(comes_to(pool, &pool_stats::waiting_for_key, 1));
    group.wait();
  };
  auto parent = pool.submit(in_key, {.key = 1});
  ASSERT_TRUE(parent.wait_for(timeout));
  EXPECT_THAT([&] { parent.get(); }, throws_naming<std::logic_error>("its own key"));
}

TEST(keys_in_a_task, one_that_fails_does_not_take_a_waiting_submitter_with_it) {
  gate held;
  thread_pool pool({.max_threads = 1,
                    .when_full = overflow::caller_runs{},
                    .per_key = {.places = 2, .rate = {.starts = 1'000'000}}});
  permit place = pool.reserve({.key = 1});
  const auto in_key = [&] {
    held.pass();
    std::move(place).submit(nothing).get();
  };
  auto failing = pool.submit(in_key, {.key = 1});
  ASSERT_TRUE(held.holds(1));
  std::jthread caller([&] { EXPECT_NO_THROW(pool.post(nothing, {.key = 1})); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  held.open();
  EXPECT_THROW(failing.get(), std::logic_error);
}

TEST(keys_in_a_task, a_child_that_had_its_turn_runs_after_the_concurrency_is_lowered) {
  thread_pool pool({.max_threads = 1, .per_key = {.concurrency = 2}});
  const auto in_key = [&] {
    auto child = pool.submit(nothing, {.key = 1});
    pool.resize({.per_key = {.concurrency = 1}});
    child.get();
  };
  auto parent = pool.submit(in_key, {.key = 1});
  EXPECT_EQ(fate_of(parent), std::nullopt);
}

TEST(keys_in_a_task, one_that_is_discarded_before_it_is_due_is_in_nobodys_way) {
  gate held;
  std::optional<thread_pool> pool(std::in_place, pool_options{.per_key = {.places = 2}});
  pool->post(held.holder(), {.key = 1});
  ASSERT_TRUE(held.holds(1));
  std::shared_ptr<void> posts_as_it_dies(
      nullptr, [&](void*) { EXPECT_NO_THROW(pool->post(nothing, {.key = 1})); });
  auto later = pool->submit([last = std::move(posts_as_it_dies)] {}, {.key = 1, .delay = 1h});
  std::jthread canceller([&] { later.cancel(); });
  EXPECT_TRUE(comes_to(*pool, &pool_stats::blocked, 1));
  held.open();
}

TEST(keys_in_a_task, a_discard_hook_that_posts_to_the_same_key_does_not_wait_for_itself) {
  std::optional<admission> answer;
  std::optional<thread_pool> pool;
  const auto repost = [&](discard_reason) {
    answer = refusal_of([&] { pool->post(nothing, {.key = 1}); });
  };
  pool.emplace(pool_options{.max_threads = 1,
                            .queue_capacity = 0,
                            .max_queue_wait = 1ns,
                            .hooks = {.on_discard = repost},
                            .per_key = {.concurrency = 2}});
  auto expired = pool->submit(nothing, {.key = 1});
  EXPECT_EQ(fate_of(expired), discard_reason::expired);
  EXPECT_EQ(answer, admission::full);
}

}  // namespace
}  // namespace millrace::test
