#include "consumer/permit_pool.hpp"

#include "support/signals.hpp"

namespace millrace::test {
namespace {

using detail::consuming::permit_pool;

class a_permit_pool : public testing::Test {
 protected:
  std::size_t reserved() const { return pool.stats().reserved; }

  tally wakes;
  thread_pool pool{{.max_threads = 1, .queue_capacity = 1, .byte_budget = 100}};
  permit_pool permits{pool, [this] { wakes.add(); }};
};

TEST_F(a_permit_pool, reserves_what_is_wanted_as_far_as_the_pool_has_it) {
  EXPECT_EQ(permits.reserve(1, 0), 1);
  EXPECT_EQ(reserved(), 1);
  EXPECT_EQ(permits.reserve(5, 5), 2);
  EXPECT_EQ(permits.reserve(1, 0), 1);
  EXPECT_FALSE(permits.saw_shutdown());
}

TEST_F(a_permit_pool, frees_the_places_that_were_not_taken) {
  EXPECT_EQ(permits.reserve(2, 0), 2);
  const auto taken = permits.take(0);
  permits.release_unused();
  EXPECT_EQ(reserved(), 1);
}

TEST_F(a_permit_pool, waits_once_for_a_place_however_often_it_asks) {
  permit others[] = {pool.reserve(), pool.reserve()};
  permits.request(0);
  permits.request(0);
  EXPECT_EQ(pool.stats().blocked, 1);
  others[0] = {};
  EXPECT_TRUE(wakes.reaches(1));
  EXPECT_EQ(permits.reserve(1, 0), 0);
  permits.collect_answer();
  EXPECT_EQ(permits.reserve(1, 0), 1);
}

TEST_F(a_permit_pool, frees_a_place_that_came_before_its_request_was_cancelled) {
  permits.request(0);
  EXPECT_EQ(reserved(), 1);
  permits.cancel_request();
  EXPECT_EQ(reserved(), 0);
}

TEST_F(a_permit_pool, leaves_the_wait_queue_when_it_is_destroyed) {
  const permit others[] = {pool.reserve(), pool.reserve()};
  permit_pool(pool, [] {}).request(0);
  EXPECT_EQ(pool.stats().blocked, 0);
}

TEST_F(a_permit_pool, exchanges_a_place_for_a_weighted_one_if_the_budget_allows) {
  EXPECT_EQ(permits.reserve(2, 0), 2);
  const permit taken = permits.take(60);
  EXPECT_TRUE(taken);
  EXPECT_EQ(pool.stats().bytes, 60);
  EXPECT_FALSE(permits.take(41));
  EXPECT_EQ(reserved(), 1);
}

TEST_F(a_permit_pool, replaces_a_request_for_another_weight) {
  const permit other = pool.reserve({.weight = 60});
  permits.request(50);
  permits.request(40);
  EXPECT_TRUE(wakes.reaches(2));
  permits.collect_answer();
  EXPECT_EQ(permits.unused_weight(), 40);
  EXPECT_EQ(pool.stats().blocked, 0);
  EXPECT_TRUE(permits.take(40));
}

TEST_F(a_permit_pool, notices_a_shutdown) {
  pool.shutdown();
  EXPECT_EQ(permits.reserve(1, 0), 0);
  EXPECT_TRUE(permits.saw_shutdown());
}

}  // namespace
}  // namespace millrace::test
