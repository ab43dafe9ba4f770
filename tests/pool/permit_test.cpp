// Permits: a place first, the work later.

#include <stdexcept>
#include <stop_token>
#include <thread>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

pool_options one_place() {
  return {.max_threads = 1, .queue_capacity = 0};
}

TEST(permits, hold_a_place_until_dropped) {
  thread_pool pool(one_place());
  permit place = pool.reserve({.weight = 9});
  EXPECT_EQ(pool.stats().reserved, 1);
  EXPECT_EQ(pool.stats().bytes, 9);
  EXPECT_EQ(pool.try_post(nothing), admission::full);
  EXPECT_EQ(pool.try_reserve().status(), admission::full);
  EXPECT_EQ(pool.try_reserve(1ms).status(), admission::timed_out);
  place = {};
  EXPECT_EQ(pool.stats().bytes, 0);
  EXPECT_EQ(pool.try_post(nothing), admission::accepted);
}

TEST(permits, are_spent_without_waiting_even_after_the_pool_shrinks) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  const permit other = pool.reserve();
  permit place = pool.reserve();
  pool.resize({.queue_capacity = 0});
  EXPECT_EQ(std::move(place).submit([] { return 4; }).get(), 4);
  EXPECT_FALSE(place);
  EXPECT_THAT([&] { std::move(place).post(nothing); }, throws_naming<std::logic_error>("no place"));
}

TEST(permits, a_dropped_one_lets_a_waiter_go_on) {
  tally ran;
  thread_pool pool(one_place());
  permit place = pool.reserve();
  const std::jthread submitter([&] { pool.post([&] { ran.add(); }); });
  ASSERT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  place = {};
  EXPECT_TRUE(ran.reaches(1));
}

TEST(permits, do_not_hold_up_shutdown_and_refuse_visibly_after_it) {
  thread_pool pool(one_place());
  permit place = pool.reserve();
  pool.wait_idle();
  pool.shutdown();
  EXPECT_TRUE(pool.await_termination(timeout));
  EXPECT_EQ(refusal_of([&] { std::move(place).post(nothing); }), admission::shut_down);
  const pool_stats totals = at_rest(pool);
  EXPECT_EQ(totals.refused, 1);
  EXPECT_EQ(totals.reserved, 0);
}

TEST(permits, outlive_their_pool) {
  permit place = thread_pool(1).reserve();
  EXPECT_EQ(refusal_of([&] { std::move(place).post(nothing); }), admission::shut_down);
}

TEST(async_reserve, answers_in_order_as_places_free) {
  thread_pool pool(one_place());
  permit place;
  pool.async_reserve([&](permit given) { place = std::move(given); });
  ASSERT_TRUE(place);

  // So many that answering one inside another would overflow the stack.
  constexpr int waiters = 50'000;
  int answered = 0;
  for (int i = 0; i < waiters; ++i) {
    pool.async_reserve([&answered, i](permit given) {
      EXPECT_TRUE(given);
      EXPECT_EQ(answered++, i);
    });
  }
  EXPECT_EQ(answered, 0);
  place = {};
  EXPECT_EQ(answered, waiters);
}

TEST(async_reserve, a_stop_request_answers_once) {
  thread_pool pool(one_place());
  permit place = pool.reserve();
  std::stop_source stop;
  std::vector<admission> answers;
  const auto record = [&](permit given) { answers.push_back(given.status()); };
  pool.async_reserve(record, stop.get_token());
  stop.request_stop();
  place = {};
  pool.async_reserve(record, stop.get_token());
  EXPECT_THAT(answers, testing::ElementsAre(admission::cancelled, admission::cancelled));
}

}  // namespace
}  // namespace millrace::test
