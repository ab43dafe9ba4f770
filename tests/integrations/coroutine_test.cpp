#include <chrono>
#include <coroutine>
#include <future>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <millrace/coroutine.hpp>

#include "support/signals.hpp"

namespace millrace::test {
namespace {

/// A coroutine that starts at once.
struct routine {
  struct promise_type {
    routine get_return_object() { return {ended.get_future()}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() { ended.set_value("returned"); }
    void unhandled_exception() {
      try {
        throw;
      } catch (const rejected& error) {
        ended.set_value(error.reason() == admission::cancelled ? "stopped" : "shut down");
      } catch (const discarded& error) {
        ended.set_value(error.reason() == discard_reason::handed_back ? "handed back" : "unrun");
      } catch (const std::exception& error) {
        ended.set_value(error.what());
      }
    }

    std::promise<std::string> ended;
  };

  bool is_suspended() const {
    return end.wait_for(std::chrono::seconds(0)) == std::future_status::timeout;
  }

  std::string outcome() {
    return end.wait_for(timeout) == std::future_status::ready ? end.get() : "hangs";
  }

  std::future<std::string> end;
};

routine hop(thread_pool& pool, int times = 1, std::stop_token stop = {}) {
  const std::thread::id origin = std::this_thread::get_id();
  for (int done = 0; done < times; ++done) {
    co_await resume_on(pool, stop);
    EXPECT_NE(std::this_thread::get_id(), origin);
  }
}

routine hand_out(thread_pool& pool, int tasks, tally& ran, std::stop_token stop = {}) {
  for (int done = 0; done < tasks; ++done) {
    permit place = co_await co_reserve(pool, stop);
    std::move(place).post([&ran] { ran.add(); });
  }
}

routine fetch(future<int> result, int& into) {
  into = co_await result;
}

pool_options one_place() {
  return {.max_threads = 1, .queue_capacity = 0};
}

TEST(coroutine, waits_for_a_place_without_holding_its_thread) {
  tally ran;
  thread_pool pool(one_place());
  std::optional held = pool.reserve();
  routine mover = hop(pool);
  routine producer = hand_out(pool, 1, ran);
  EXPECT_TRUE(mover.is_suspended());
  EXPECT_TRUE(producer.is_suspended());
  EXPECT_EQ(pool.stats().blocked, 2U);
  held.reset();
  EXPECT_EQ(mover.outcome(), "returned");
  EXPECT_EQ(producer.outcome(), "returned");
  EXPECT_TRUE(ran.reaches(1));
}

TEST(coroutine, a_thousand_share_one_place) {
  thread_pool pool(one_place());
  std::optional held = pool.reserve();
  std::vector<routine> all(1000);
  for (routine& each : all) {
    each = hop(pool, 3);
  }
  held.reset();
  for (routine& each : all) {
    ASSERT_EQ(each.outcome(), "returned");
  }
  pool.wait_idle();
  EXPECT_EQ(pool.stats().completed, 3000U);
}

TEST(coroutine, long_loops_do_not_grow_the_stack) {
  constexpr int turns = 30'000;
  for (const std::size_t capacity : {std::size_t{0}, unbounded}) {
    tally ran;
    thread_pool pool({.max_threads = 1, .queue_capacity = capacity, .stack_size = 1U << 20U});
    EXPECT_EQ(hop(pool, turns).outcome(), "returned");
    EXPECT_EQ(pool.submit([&] { return hand_out(pool, turns, ran); }).get().outcome(), "returned");
    EXPECT_TRUE(ran.reaches(turns));
  }
}

routine reserve_until_two_have_started(thread_pool& pool, int& started) {
  permit place = co_await co_reserve(pool);
  ++started;
  for (int rounds = 0; started < 2 && rounds < 100; ++rounds) {
    place = co_await co_reserve(pool);
  }
  EXPECT_EQ(started, 2);
}

TEST(coroutine, one_that_reserves_in_a_loop_does_not_starve_another) {
  thread_pool pool(one_place());
  const permit held = pool.reserve();
  int started = 0;
  routine first = reserve_until_two_have_started(pool, started);
  routine second = reserve_until_two_have_started(pool, started);
  pool.resize({.queue_capacity = 10});
  EXPECT_EQ(first.outcome(), "returned");
  EXPECT_EQ(second.outcome(), "returned");
}

TEST(coroutine, a_stop_or_the_end_of_the_pool_ends_the_wait_for_a_place) {
  tally ran;
  std::optional<thread_pool> pool(one_place());
  const permit held = pool->reserve();
  std::stop_source stop;
  routine stopped[] = {hop(*pool, 1, stop.get_token()), hand_out(*pool, 1, ran, stop.get_token())};
  routine left[] = {hop(*pool), hand_out(*pool, 1, ran)};
  stop.request_stop();
  for (routine& each : stopped) {
    EXPECT_EQ(each.outcome(), "stopped");
  }
  pool.reset();
  for (routine& each : left) {
    EXPECT_EQ(each.outcome(), "shut down");
  }
}

TEST(coroutine, is_resumed_with_the_reason_when_its_turn_never_comes) {
  gate held;
  thread_pool pool(1);
  pool.post(held.holder());
  ASSERT_TRUE(held.holds(1));
  routine queued = hop(pool);
  EXPECT_EQ(pool.shutdown_now().size(), 1U);
  EXPECT_EQ(queued.outcome(), "handed back");
  held.open();
}

TEST(coroutine, awaits_a_future_without_holding_its_thread) {
  gate held;
  thread_pool pool(1);
  int answer = 0;
  routine waiting = fetch(pool.submit([&] { return held.pass(), 7; }), answer);
  EXPECT_TRUE(waiting.is_suspended());
  held.open();
  ASSERT_EQ(waiting.outcome(), "returned");
  EXPECT_EQ(answer, 7);
}

TEST(coroutine, gets_what_get_would_throw) {
  gate held;
  thread_pool pool(1);
  int unused = 0;
  EXPECT_EQ(fetch(pool.submit([]() -> int { throw std::runtime_error("bad"); }), unused).outcome(),
            "bad");
  EXPECT_NE(fetch(future<int>(), unused).outcome().find("future"), std::string::npos);
  pool.post(held.holder());
  ASSERT_TRUE(held.holds(1));
  routine queued = fetch(pool.submit([] { return 1; }), unused);
  pool.shutdown_now();
  EXPECT_EQ(queued.outcome(), "handed back");
  held.open();
}

routine add_up(thread_pool& pool, int count, int& sum) {
  for (int term = 1; term <= count; ++term) {
    permit place = co_await co_reserve(pool);
    future<int> result = std::move(place).submit([term] { return term; });
    sum += co_await std::move(result);
  }
}

TEST(coroutine, is_resumed_exactly_once_however_the_race_with_a_task_goes) {
  thread_pool pool({.max_threads = 2, .queue_capacity = 0});
  int sums[4] = {};
  std::vector<routine> all;
  for (int& sum : sums) {
    all.push_back(add_up(pool, 3000, sum));
  }
  for (std::size_t index = 0; index < all.size(); ++index) {
    EXPECT_EQ(all[index].outcome(), "returned");
    EXPECT_EQ(sums[index], 3000 * 3001 / 2);
  }
}

// Returns at once, so the long key is gone while the coroutine waits for a place.
auto resume_under_a_long_key(thread_pool& pool) {
  return resume_on(pool, {}, {.key = std::string(100, 'k')});
}

routine note_in_turn(thread_pool& pool, std::vector<int>& order, int number) {
  co_await resume_under_a_long_key(pool);
  order.push_back(number);
}

TEST(coroutine, those_that_resume_under_one_key_go_on_one_at_a_time_and_in_order) {
  gate held;
  std::vector<int> order;
  thread_pool pool({.max_threads = 4, .per_key = {.places = 2}});
  pool.post(held.holder(), {.key = std::string(100, 'k')});
  std::vector<routine> waiting;
  while (waiting.size() < 5) {
    waiting.push_back(note_in_turn(pool, order, static_cast<int>(waiting.size())));
  }
  EXPECT_EQ(pool.stats().blocked, 4U);
  held.open();
  for (routine& each : waiting) {
    EXPECT_EQ(each.outcome(), "returned");
  }
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3, 4}));
}

routine sleep_on(thread_pool& pool, interval delay, std::stop_token stop = {}) {
  const task_options options{.delay = delay};
  co_await resume_on(pool, stop, options);
}

TEST(coroutine, sleeps_without_a_thread_until_its_time_a_stop_or_a_shutdown) {
  std::stop_source stop;
  thread_pool pool(1);
  routine stopped = sleep_on(pool, std::chrono::hours(1), stop.get_token());
  routine cut_off = sleep_on(pool, std::chrono::hours(1));
  EXPECT_EQ(sleep_on(pool, std::chrono::milliseconds(1), stop.get_token()).outcome(), "returned");
  stop.request_stop();
  EXPECT_EQ(stopped.outcome(), "unrun");
  EXPECT_TRUE(cut_off.is_suspended());
  pool.shutdown();
  EXPECT_EQ(cut_off.outcome(), "unrun");
}

routine await_own_key_twice(thread_pool& pool, gate& held) {
  const task_options options{.key = 1};
  co_await pool.submit(held.holder(), options);
  pool.submit([] {}, options).get();
}

TEST(coroutine, one_that_goes_on_after_a_task_does_not_hold_its_key) {
  gate held;
  thread_pool pool(1);
  routine awaiting = await_own_key_twice(pool, held);
  held.open();
  EXPECT_EQ(awaiting.outcome(), "returned");
}

}  // namespace
}  // namespace millrace::test
