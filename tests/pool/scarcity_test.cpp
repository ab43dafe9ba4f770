// The pool when the system refuses it threads or memory. The linker routes both through here.

#include <array>
#include <atomic>
#include <cerrno>
#include <new>
#include <string_view>
#include <system_error>
#include <vector>

#include <pthread.h>

#include <millrace/task_group.hpp>

#include "pool/support.hpp"

namespace {

// What this thread may still create and allocate. Negative for no limit.
thread_local int threads_left = -1;
thread_local int allocations_left = -1;

bool draw_on(int& allowance) {
  if (allowance <= 0) {
    return allowance < 0;
  }
  --allowance;
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {
int __real_pthread_create(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);
int __wrap_pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                          void* argument) {
  return draw_on(threads_left) ? __real_pthread_create(thread, attributes, body, argument) : EAGAIN;
}

void* __real__Znwm(std::size_t);
void* __wrap__Znwm(std::size_t size) {
  return draw_on(allocations_left) ? __real__Znwm(size) : throw std::bad_alloc();
}
}
// NOLINTEND(readability-identifier-naming)

namespace millrace::test {
namespace {

template <class Action>
void with_only(int& allowance, int amount, Action action) {
  struct lift_limit {
    int& limited;
    ~lift_limit() { limited = -1; }
  } const on_exit{allowance};
  allowance = amount;
  action();
}

TEST(no_threads, the_first_failing_is_an_error_to_the_submitter_whose_task_is_intact) {
  thread_pool pool(2);
  auto work = [owned = std::make_unique<int>(7)] { return *owned; };
  with_only(threads_left, 0, [&] {
    EXPECT_THROW(std::ignore = pool.submit(std::move(work)), std::system_error);
    EXPECT_THROW(thread_pool({.prestart = true}), std::system_error);
  });
  EXPECT_EQ(pool.submit(std::move(work)).get(), 7);
  EXPECT_EQ(at_rest(pool).thread_failures, 1);
}

TEST(no_threads, the_third_failing_leaves_the_others_at_work_and_is_tried_again) {
  gate held;
  thread_pool pool(4);
  with_only(threads_left, 2, [&] {
    for (int i = 0; i < 3; ++i) {
      pool.post(held.holder());
    }
  });
  ASSERT_TRUE(held.holds(2));
  EXPECT_EQ(pool.stats().threads, 2);
  EXPECT_EQ(pool.stats().thread_failures, 1);
  pool.post(held.holder());
  EXPECT_TRUE(held.holds(4));
  held.open();
}

TEST(no_threads, a_refused_timer_thread_is_an_error_to_whoever_needs_it) {
  thread_pool pool({.max_threads = 1, .prestart = true});
  auto work = [owned = std::make_unique<int>(7)] { return *owned; };
  with_only(threads_left, 0, [&] {
    EXPECT_THROW(pool.post(std::move(work), {.delay = 1ms}), std::system_error);
    EXPECT_THROW(pool.resize({.rate = {.starts = 1, .per = 1h}}), std::system_error);
    EXPECT_THROW(thread_pool({.rate = {.starts = 1}}), std::system_error);
  });
  with_only(threads_left, 1, [] {
    EXPECT_THROW(thread_pool({.prestart = true, .rate = {.starts = 1}}), std::system_error);
  });
  EXPECT_EQ(pool.submit(std::move(work), {.delay = 1ms}).get(), 7);
  EXPECT_EQ(at_rest(pool).rate.starts, std::nullopt);
}

TEST(no_threads, a_callback_that_can_get_no_helper_thread_still_runs) {
  bool answered = false;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  permit place = pool.reserve();
  pool.async_reserve([&](permit) { answered = true; });
  with_only(threads_left, 0, [&] { pool.post([&] { place = {}; }); });
  EXPECT_TRUE(answered);
}

#ifdef __GLIBCXX__  // With libc++, pthread_exit aborts.
TEST(no_threads, a_worker_that_exits_unreplaced_is_replaced_for_whoever_waits_for_the_pool) {
  gate held;
  tally stopped;
  thread_pool pool({.max_threads = 1, .hooks = {.on_thread_stop = [&] { stopped.add(); }}});
  const auto exiting = pool.submit([&] {
    held.pass();
    threads_left = 0;
    pthread_exit(nullptr);
  });
  const auto behind = pool.submit(nothing);
  held.open();
  ASSERT_TRUE(stopped.reaches(1));
  EXPECT_EQ(pool.stats().threads, 0);
  pool.shutdown();
  EXPECT_TRUE(behind.wait_for(timeout));
}
#endif

// Makes each allocation of `action` fail in turn, until it needs no more than it is allowed.
template <class Action>
void expect_no_failure_to_leak_a_place(const pool_options& options, Action action) {
  for (int allowed = 0;; ++allowed) {
    gate held;
    thread_pool pool(options);
    try {
      with_only(allocations_left, allowed, [&] { action(pool); });
      EXPECT_GT(allowed, 0);
      return;
    } catch (const std::bad_alloc&) {
      EXPECT_EQ(at_rest(pool).bytes, 0);
      EXPECT_EQ(pool.stats().keys, 0);
      EXPECT_EQ(fill(pool, held), pool.stats().places);
      held.open();
    }
  }
}

TEST(no_memory, a_failed_allocation_is_reported_and_leaks_no_place) {
  for (const bool prioritised : {false, true}) {
    const pool_options options{.max_threads = 2,
                               .queue_capacity = 8,
                               .make_queue = prioritised ? make_priority_queue : nullptr};
    expect_no_failure_to_leak_a_place(options, [](thread_pool& pool) {
      pool.post([big = std::array<char, 100>{}] { std::ignore = big; });
      pool.submit([](const std::stop_token&) {}, {.weight = 3}).get();
      pool.reserve().submit(nothing).get();
      pool.async_reserve([](permit) {});
    });
  }
}

TEST(no_memory, a_failed_allocation_for_a_key_a_delay_or_a_group_leaks_no_place) {
  for (const std::size_t places_of_a_key : {unbounded, std::size_t{4}}) {
    const pool_options options{
        .max_threads = 2, .queue_capacity = 8, .per_key = {.places = places_of_a_key}};
    expect_no_failure_to_leak_a_place(options, [](thread_pool& pool) {
      const std::array<char, 50> long_name{'k'};
      const task_options keyed{.weight = 3, .key = std::string_view(long_name.data(), 50)};
      pool.post(nothing, keyed);
      pool.reserve(keyed).submit(nothing).get();
      pool.submit(nothing, {.delay = 1ns}).get();
      std::ignore = pool.every(1h, nothing, keyed);
      task_group(pool).post(nothing, {.key = 1, .delay = 1ns});
    });
  }
}

TEST(no_memory, permits_and_weights_need_none) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 16, .prestart = true});
  with_only(allocations_left, 0, [&] {
    for (int i = 0; i < 10'000; ++i) {
      pool.reserve({.weight = 1}).post(nothing);
      pool.post(nothing, {.weight = 1});
    }
  });
  EXPECT_EQ(at_rest(pool).completed, 20'000);
}

TEST(no_memory, posting_a_capture_of_48_bytes_needs_none) {
  std::atomic<int> runs = 0;
  const auto work = [&runs, padding = std::array<char, 40>{}] { runs += 1 + padding[0]; };
  static_assert(sizeof work == 48);
  thread_pool pool({.max_threads = 1, .queue_capacity = 16, .prestart = true});
  with_only(allocations_left, 0, [&] {
    for (int i = 0; i < 100'000; ++i) {
      pool.post(work);
    }
  });
  at_rest(pool);
  EXPECT_EQ(runs, 100'000);
}

}  // namespace
}  // namespace millrace::test
