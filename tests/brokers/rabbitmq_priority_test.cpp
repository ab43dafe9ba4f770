// Which of RabbitMQ's queues take a priority, and how a push finds out.

#include <chrono>
#include <string>
#include <vector>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::amqp::number_field;
using detail::amqp::text_field;
using testing::ElementsAre;

auto is_unsupported(const std::string& words) {
  return testing::ThrowsMessage<unsupported_control>(testing::HasSubstr(words));
}

std::vector<std::string> order_of_running(queue& jobs) {
  journal seen;
  drain(jobs, seen.recorder(), {}, places(1));
  return seen.bodies();
}

TEST_F(rabbitmq, max_priority_in_the_address_makes_a_queue_that_serves_the_urgent_first) {
  open({.query = "max-priority=9"});
  const auto jobs = open();
  for (const int priority : {0, 1, 9, 5}) {
    jobs->push(message{.body = std::to_string(priority), .priority = priority});
  }
  EXPECT_THAT(order_of_running(*jobs), ElementsAre("9", "5", "1", "0"));
}

TEST_F(rabbitmq, a_priority_is_refused_by_a_classic_queue_that_has_none_whatever_the_address_says) {
  const auto creator = open();
  const auto hopeful = open({.query = "max-priority=9"});
  EXPECT_THAT([&] { creator->push(message{.priority = 1}); }, is_unsupported("max-priority=N"));
  EXPECT_THAT([&] { hopeful->push(message{.priority = 1}); },
              is_unsupported("is not a classic one with"));
  hopeful->push("plain");
  EXPECT_THAT(order_of_running(*creator), ElementsAre("plain"));
}

TEST_F(rabbitmq, a_priority_is_refused_by_a_quorum_queue) {
  other_client.declare(name,
                       {text_field("x-queue-type", "quorum"), number_field("x-max-length", 9)});
  EXPECT_THAT([&] { open()->push(message{.priority = 5}); },
              is_unsupported("is not a classic one with"));
}

TEST_F(rabbitmq, the_highest_priority_of_someone_elses_queue_is_found_among_its_other_arguments) {
  other_client.declare(
      name, {number_field("x-max-priority", 5), number_field("x-message-ttl", 600'000),
             text_field("x-dead-letter-exchange", ""), text_field("x-dead-letter-routing-key", "7"),
             text_field("x-overflow", "reject-publish"), number_field("x-max-length", 100)});
  const auto jobs = open();
  EXPECT_THAT([&] { jobs->push(message{.priority = 6}); }, is_unsupported("from 0 to 5"));
  jobs->push("routine");
  jobs->push(message{.body = "urgent", .priority = 5});
  EXPECT_THAT(order_of_running(*jobs), ElementsAre("urgent", "routine"));
}

TEST_F(rabbitmq, a_delayed_message_and_a_revived_one_are_as_urgent_as_they_were_pushed) {
  const auto jobs = open({.query = "max-priority=9"});
  jobs->push(message{.body = "revived", .priority = 9});
  drain(*jobs, always_fail, {.max_attempts = 1});
  jobs->push("routine");
  jobs->push(message{.body = "delayed", .priority = 5, .delay = 1ms});
  EXPECT_EQ(jobs->retry_dead(), 1);
  ASSERT_TRUE(has_ready(3));
  EXPECT_THAT(order_of_running(*jobs), ElementsAre("revived", "delayed", "routine"));
}

TEST_F(rabbitmq, another_producers_priority_does_not_keep_a_message_from_being_passed_on) {
  const auto jobs = open();
  amqp_basic_properties_t urgent{};
  urgent._flags = AMQP_BASIC_PRIORITY_FLAG;
  urgent.priority = 5;
  other_client.publish(name, "urgent", urgent);
  const message received = take_and_vanish(*jobs).content;
  EXPECT_EQ(received.priority, 5);
  jobs->push_all({&received, 1});
  EXPECT_TRUE(has_ready(2));
}

TEST_F(own_rabbitmq, a_user_who_may_only_push_is_taken_at_the_word_of_the_address) {
  drain(*open({.query = "max-priority=5"}), always_fail);  // Declares the side queues.
  own.control({"add_user", "pusher", server.password()});
  own.control({"set_permissions", "pusher", "^$", R"(^amq\.default$)", "^$"});
  EXPECT_THAT([&] { open({.user = "pusher"})->push(message{.priority = 5}); },
              is_unsupported("the broker does not say"));
  open({.user = "pusher", .query = "max-priority=5"})->push(message{.priority = 5, .delay = 1ms});
  EXPECT_EQ(take_and_vanish(*open()).content.priority, 5);
}

}  // namespace
}  // namespace millrace::test
