#include "pool/wait_queue.hpp"

#include <chrono>
#include <memory>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

using namespace std::chrono_literals;

struct never_run final : callback {
  void run() noexcept override { ADD_FAILURE() << "the wait queue ran a callback"; }
};

class waiting : public testing::Test {
 protected:
  waiting() { places.set_limits(2, 10); }

  static admission verdict_of(const waiter& asked) {
    return asked.answer ? asked.answer->verdict : admission::full;
  }

  bool serve_has_callbacks() { return !waiters.serve(lock, places).empty(); }

  port::mutex mutex;
  waking_lock lock{mutex};
  cursors shared;
  capacity places{shared, [] {}};
  wait_queue waiters;
};

TEST_F(waiting, threads_are_served_in_order_and_one_at_a_time) {
  waiter first(0);
  waiter second(0);
  waiters.push(first);
  waiters.push(second);
  EXPECT_FALSE(serve_has_callbacks());
  EXPECT_TRUE(first.thread.park_until(port::now()));
  EXPECT_EQ(verdict_of(first), admission::accepted);
  EXPECT_FALSE(second.answer || waiters.needs_serving());
  waiters.end_handoff();
  serve_has_callbacks();
  EXPECT_EQ(verdict_of(second), admission::accepted);
}

TEST_F(waiting, a_callback_is_returned_and_holds_nobody_up) {
  waiter first(0);
  first.on_answer = std::make_unique<never_run>();
  waiter second(0);
  waiters.push(first);
  waiters.push(second);
  EXPECT_TRUE(serve_has_callbacks());
  EXPECT_EQ(verdict_of(second), admission::accepted);
}

TEST_F(waiting, the_first_starves_after_a_few_misses_until_it_is_answered) {
  const grant light = places.reserve(1);
  waiter heavy(10);
  waiters.push(heavy);
  int misses = 0;
  for (; misses < 10 && !waiters.is_starving(); ++misses) {
    serve_has_callbacks();
  }
  EXPECT_GT(misses, 1);
  EXPECT_TRUE(waiters.is_starving() && places.is_watched());
  EXPECT_TRUE(waiters.refuse_all(lock, admission::shut_down).empty());
  EXPECT_EQ(verdict_of(heavy), admission::shut_down);
  EXPECT_FALSE(waiters.is_starving());
}

TEST_F(waiting, a_refusal_that_comes_after_the_place_changes_nothing) {
  waiter late(0);
  waiters.push(late);
  serve_has_callbacks();
  EXPECT_TRUE(waiters.refuse(lock, late, admission::timed_out).empty());
  EXPECT_EQ(verdict_of(late), admission::accepted);
}

TEST_F(waiting, blocked_time_counts_waits_still_going_on_and_saturates) {
  const port::time_point start = port::now();
  const auto report_at = [&](auto later) {
    pool_stats totals;
    waiters.report(totals, start + later);
    return totals;
  };
  waiters.begin_wait(start);
  waiters.begin_wait(start + 1s);
  waiters.begin_wait(start + 1s);
  waiters.end_wait(start + 3s);
  const pool_stats soon = report_at(10s);
  EXPECT_EQ(soon.blocked, 2);
  EXPECT_EQ(soon.blocked_time, 3s + 9s + 9s);
  EXPECT_EQ(report_at(std::chrono::years(200)).blocked_time, std::chrono::nanoseconds::max());
}

TEST(strand, has_one_runner_until_that_finds_it_empty) {
  strand callbacks;
  const auto add = [&] { return callbacks.add(callback_queue(std::make_unique<never_run>())); };
  EXPECT_FALSE(callbacks.add({}));
  EXPECT_TRUE(add());
  EXPECT_TRUE(callbacks.next());
  EXPECT_FALSE(add());
  EXPECT_FALSE(callbacks.take_all().empty());
  EXPECT_FALSE(callbacks.next());
  EXPECT_TRUE(add());
}

}  // namespace
}  // namespace millrace::detail
