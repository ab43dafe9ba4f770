// Promise 3: submitters wait without polling, and in turn.

#include <atomic>
#include <limits>
#include <stop_token>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

// A pool whose only place is held.
class full_pool : public testing::Test {
 protected:
  full_pool() { occupy(pool, held); }
  void TearDown() override { held.open(); }

  /// Starts a thread that does `submit`, and waits until it is parked.
  template <class Submit>
  std::jthread park(Submit submit) {
    const std::size_t before = pool.stats().blocked;
    std::jthread submitter(submit);
    EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, before + 1));
    return submitter;
  }

  gate held;
  tally ran;
  thread_pool pool{{.max_threads = 1, .queue_capacity = 0}};
};

TEST_F(full_pool, a_submitter_goes_on_when_a_place_frees) {
  const auto submitter = park([&] { pool.post([&] { ran.add(); }); });
  EXPECT_EQ(ran.count(), 0);
  held.open();
  EXPECT_TRUE(ran.reaches(1));
}

TEST_F(full_pool, submitters_go_on_when_the_limits_rise) {
  const auto submit = [&] {
    pool.post(nothing);
    ran.add();
  };
  const auto first = park(submit);
  const auto second = park(submit);
  pool.resize({.queue_capacity = 2});
  EXPECT_TRUE(ran.reaches(2));
  EXPECT_EQ(pool.stats().queued, 2);
}

TEST_F(full_pool, parked_submitters_go_on_in_arrival_order) {
  std::vector<int> order;
  std::vector<std::jthread> submitters(8);
  for (int i = 0; auto& each : submitters) {
    each = park([&, place = i++] { pool.post([&order, place] { order.push_back(place); }); });
  }
  pool.resize({.queue_capacity = 3});
  held.open();
  submitters.clear();
  at_rest(pool);
  EXPECT_THAT(order, testing::ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST_F(full_pool, a_running_submitter_does_not_starve_a_parked_one) {
  const auto parked = park([&] { pool.post([&] { ran.add(); }); });
  const std::jthread greedy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::ignore = pool.try_post(nothing);
    }
  });
  held.open();
  EXPECT_TRUE(ran.reaches(1));
}

TEST_F(full_pool, shutdown_wakes_every_kind_of_waiter) {
  const std::stop_source never;
  const auto expect_shut_down = [&](std::optional<admission> answer) {
    EXPECT_EQ(answer, admission::shut_down);
    ran.add();
  };
  const std::jthread waiters[] = {
      park([&] { expect_shut_down(refusal_of([&] { pool.post(nothing); })); }),
      park([&] { expect_shut_down(refusal_of([&] { std::ignore = pool.reserve(); })); }),
      park([&] { expect_shut_down(pool.try_post(nothing, std::chrono::hours::max())); }),
      park([&] { expect_shut_down(pool.try_post(nothing, never.get_token())); }),
  };
  pool.async_reserve([&](permit place) { expect_shut_down(place.status()); });
  pool.shutdown();
  EXPECT_TRUE(ran.reaches(5));
}

TEST_F(full_pool, a_stop_request_ends_one_wait_and_leaves_the_next_waiter) {
  auto leaving = park([&](const std::stop_token& stop) {
    EXPECT_EQ(pool.try_post([] { ADD_FAILURE(); }, stop), admission::cancelled);
  });
  const auto staying = park([&] { pool.post([&] { ran.add(); }); });
  leaving = {};
  EXPECT_EQ(pool.stats().blocked, 1);
  held.open();
  EXPECT_TRUE(ran.reaches(1));
}

TEST_F(full_pool, a_limited_wait_lasts_at_least_its_limit) {
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(pool.try_post(nothing, 20ms), admission::timed_out);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 20ms);
  EXPECT_GE(pool.stats().blocked_time, 20ms);
}

TEST_F(full_pool, any_duration_is_safe) {
  using seconds = std::chrono::duration<double>;
  for (const interval none : {interval(0s), interval(-1s), interval(std::chrono::hours::min()),
                              interval(seconds(std::numeric_limits<double>::quiet_NaN()))}) {
    EXPECT_EQ(pool.try_post(nothing, none), admission::timed_out);
    EXPECT_FALSE(pool.await_termination(none));
  }
  std::vector<std::jthread> submitters;
  for (const interval long_time :
       {interval(std::chrono::nanoseconds::max()), interval(std::chrono::years::max()),
        interval(std::chrono::years(99)), interval(seconds::max())}) {
    submitters.push_back(park(
        [&, long_time] { EXPECT_EQ(pool.try_post(nothing, long_time), admission::accepted); }));
  }
  held.open();
}

TEST(backpressure, light_tasks_do_not_starve_a_heavy_one) {
  tally ran;
  thread_pool pool({.max_threads = 2, .byte_budget = 100});
  // One light permit or two are always held, so the heavy task fits only if the next is refused.
  permit light = pool.reserve({.weight = 10});
  const std::jthread heavy([&] { pool.post([&] { ran.add(); }, {.weight = 100}); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  for (int overtakes = 0; light; ++overtakes) {
    ASSERT_LT(overtakes, 10);
    light = pool.try_reserve({.weight = 10});
  }
  EXPECT_TRUE(ran.reaches(1));
}

TEST(backpressure, a_waiter_is_refused_when_the_budget_falls_below_its_weight) {
  thread_pool pool({.byte_budget = 100});
  const permit holder = pool.reserve({.weight = 50});
  const std::jthread heavy(
      [&] { EXPECT_EQ(pool.try_post(nothing, timeout, {.weight = 80}), admission::too_heavy); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  pool.resize({.byte_budget = 60});
}

TEST(backpressure, a_queued_task_never_waits_behind_a_busy_worker_while_another_sleeps) {
  constexpr std::size_t threads = 4;
  thread_pool pool({.max_threads = threads, .prestart = true});
  for (int round = 0; round < 300; ++round) {
    gate together;
    occupy(pool, together, threads);
    together.open();
    pool.wait_idle();
  }
}

TEST(backpressure, many_submitters_through_one_place_lose_nothing) {
  std::atomic<int> runs = 0;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  {
    std::vector<std::jthread> submitters(6);
    for (auto& each : submitters) {
      each = std::jthread([&] {
        for (int i = 0; i < 1000; ++i) {
          pool.post([&] { ++runs; });
        }
      });
    }
  }
  EXPECT_EQ(at_rest(pool).completed, 6000);
  EXPECT_EQ(runs, 6000);
}

}  // namespace
}  // namespace millrace::test
