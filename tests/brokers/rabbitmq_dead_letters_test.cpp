// Listing and reviving dead letters on RabbitMQ neither loses nor repeats any.

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

/// Makes this many dead letters, and returns their bodies in order.
std::vector<std::string> bury_numbered(queue& jobs, std::size_t count) {
  auto bodies = push_numbered(jobs, "job", count);
  EXPECT_EQ(drain(jobs, always_fail, {.max_attempts = 1}, places(1, 99)).dead, count);
  return bodies;
}

std::vector<std::string> listed_bodies(queue& jobs) {
  std::vector<std::string> bodies;
  jobs.list_dead([&](const dead_letter& each) { bodies.push_back(each.content.body); });
  return bodies;
}

void abandon_a_listing_at(queue& jobs, std::size_t letter) {
  std::size_t visits = 0;
  const auto visit = [&](const dead_letter&) {
    if (++visits == letter) {
      throw std::length_error("enough");
    }
  };
  EXPECT_THROW(jobs.list_dead(visit), std::length_error);
}

TEST_F(own_rabbitmq, dead_letters_and_their_order_outlast_more_listings_than_a_policy_allows) {
  own.control(
      {"set_policy", "limit", "\\.dead$", R"({"delivery-limit": 2})", "--apply-to", "queues"});
  const auto jobs = open();
  const auto bodies = bury_numbered(*jobs, 5);
  for (int listing = 1; listing <= 10; ++listing) {
    ASSERT_EQ(listed_bodies(*jobs), bodies) << "in listing " << listing;
  }
  EXPECT_TRUE(counts(&queue_counts::dead, 5));
}

TEST_F(rabbitmq, a_listing_whose_visitor_throws_loses_and_repeats_no_dead_letter) {
  const auto jobs = open();
  const auto bodies = bury_numbered(*jobs, 50);
  for (const std::size_t letter : {1U, 20U, 50U}) {
    abandon_a_listing_at(*jobs, letter);
    ASSERT_TRUE(counts(&queue_counts::dead, 50)) << "after a throw at letter " << letter;
    EXPECT_THAT(listed_bodies(*jobs), UnorderedElementsAreArray(bodies));
  }
}

TEST_F(rabbitmq, revived_letters_are_no_longer_dead_though_the_queue_is_closed_at_once) {
  const auto bodies = bury_numbered(*open(), 500);
  EXPECT_EQ(open()->retry_dead(), 500);
  EXPECT_TRUE(has_ready(500));
  const auto jobs = open();
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(1, 99));
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  // Only now, because a letter is in no count until the broker has taken it back.
  EXPECT_EQ(jobs->counts().dead, 0);
  EXPECT_THAT(listed_bodies(*jobs), IsEmpty());
}

}  // namespace
}  // namespace millrace::test
