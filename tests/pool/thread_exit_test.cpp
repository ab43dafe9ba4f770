// pthread_exit and pthread_cancel, which end a thread by unwinding its stack.

#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include <pthread.h>

#include <millrace/map.hpp>
#include <millrace/task_group.hpp>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

// Runs `body` on a thread that has a cancellation pending, and says whether it got to its end.
template <class Body>
bool outlasts_cancellation(Body body) {
  bool reached_end = false;
  std::thread([&] {
    pthread_cancel(pthread_self());
    body();
    reached_end = true;
  }).join();
  return reached_end;
}

// libc++ can't take that unwinding past any `catch (...)`.
#ifdef __GLIBCXX__

constexpr auto exit_thread = [] { pthread_exit(nullptr); };

void expect_thread_exit(future<void>& result) {
  ASSERT_TRUE(result.wait_for(timeout));
  EXPECT_THAT([&] { result.get(); }, throws_naming<std::runtime_error>("pthread_exit"));
}

TEST(thread_exit, holds_up_neither_its_key_nor_its_group_nor_the_next_periodic_run) {
  for (const std::size_t starts : {unbounded, std::size_t{100'000}}) {
    tally errors;
    thread_pool pool({.max_threads = 1,
                      .hooks = {.on_error = [&](const std::exception_ptr&) { errors.add(); }},
                      .rate = {.starts = starts}});
    task_group group(pool);
    group.post(exit_thread, {.key = 1});
    auto next = pool.submit(exit_thread, {.key = 1});
    expect_thread_exit(next);
    EXPECT_THAT([&] { group.wait(); }, throws_naming<std::runtime_error>("pthread_exit"));
    const periodic tick = pool.every(1ms, exit_thread);
    EXPECT_TRUE(errors.reaches(3));
  }
}

TEST(thread_exit, fails_the_task_and_another_worker_takes_over_the_queue) {
  gate held;
  tally errors;
  tally after_task;
  tally stopped;
  thread_pool pool({.max_threads = 1,
                    .hooks = {.on_thread_stop = [&] { stopped.add(); },
                              .after_task = [&] { after_task.add(); },
                              .on_error = [&](const std::exception_ptr&) { errors.add(); }}});
  occupy(pool, held);
  const auto captured = std::make_shared<int>();
  pool.post([captured] { exit_thread(); }, {.weight = 3});
  auto submitted = pool.submit([captured] { exit_thread(); });
  auto behind = pool.submit([] { return 7; });
  pool.shutdown();
  held.open();
  expect_thread_exit(submitted);
  EXPECT_EQ(behind.get(), 7);
  ASSERT_TRUE(pool.await_termination(timeout));

  const pool_stats totals = at_rest(pool);
  EXPECT_EQ(totals.failed, 2);
  EXPECT_EQ(totals.bytes, 0);
  EXPECT_EQ(errors.count(), 1);
  EXPECT_EQ(after_task.count(), 4);
  EXPECT_EQ(stopped.count(), 3);
  EXPECT_EQ(captured.use_count(), 1);
}

TEST(thread_exit, in_a_child_fails_its_parent_too) {
  for (const std::size_t capacity : {0U, 1U}) {
    thread_pool pool({.max_threads = 1, .queue_capacity = capacity});
    auto parent = pool.submit([&] { pool.submit(exit_thread).get(); });
    expect_thread_exit(parent);
    EXPECT_EQ(at_rest(pool).failed, 2);
  }
}

TEST(thread_exit, in_a_hook_fails_the_task_that_it_brackets) {
  thread_pool pool({.hooks = {.before_task = exit_thread}});
  auto unrun = pool.submit([] { ADD_FAILURE(); });
  expect_thread_exit(unrun);
}

TEST(thread_exit, in_a_task_that_was_handed_back_fails_its_future) {
  gate held;
  thread_pool pool(1);
  occupy(pool, held);
  auto result = pool.submit(exit_thread);
  std::vector<task> unstarted = pool.shutdown_now();
  held.open();
  std::thread([&] { unstarted.at(0)(); }).join();
  expect_thread_exit(result);
}

TEST(thread_exit, in_the_function_of_for_each_is_thrown_to_its_caller) {
  thread_pool pool(2);
  const std::vector<int> input(10);
  EXPECT_THAT([&] { for_each(pool, input, [](int) { exit_thread(); }); },
              throws_naming<std::runtime_error>("pthread_exit"));
}

TEST(thread_cancel, ends_a_submitter_in_the_task_that_it_runs) {
  thread_pool pool({.max_threads = 1,
                    .queue_capacity = 0,
                    .when_full = overflow::caller_runs{},
                    .hooks = {.on_error = [](const std::exception_ptr&) {}}});
  permit only = pool.reserve();
  EXPECT_FALSE(outlasts_cancellation([&] { pool.post([] { pthread_testcancel(); }); }));
  EXPECT_EQ(std::move(only).submit([] { return 7; }).get(), 7);
  EXPECT_EQ(at_rest(pool).failed, 1);
}

#endif

TEST(thread_cancel, waits_until_a_hook_a_callback_a_wait_or_a_join_is_over) {
  const auto test_cancel = [](auto&&...) { pthread_testcancel(); };
  EXPECT_TRUE(outlasts_cancellation([&] {
    thread_pool pool({.max_threads = 1,
                      .queue_capacity = 0,
                      .when_full = overflow::drop_newest{},
                      .prestart = true,
                      .hooks = {.on_discard = test_cancel}});
    permit only = pool.reserve();
    pool.post(nothing);
    pool.async_reserve(test_cancel);
    std::ignore = pool.try_post(nothing, 1ms);
    only = {};
  }));
}

}  // namespace
}  // namespace millrace::test
