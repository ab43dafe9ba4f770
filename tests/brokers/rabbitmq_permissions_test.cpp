// The least that a RabbitMQ user must be allowed, and what happens to one who is allowed less.

#include <chrono>
#include <string>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::amqp::number_field;
using detail::amqp::text_field;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

class rabbitmq_permissions : public own_rabbitmq {
 protected:
  /// Patterns of the names that each right covers.
  struct rights {
    std::string configure = "^$";
    std::string write = "^$";
    std::string read = "^$";
  };

  /// Adds a user, and returns the way in as that user.
  route user_with(const rights& granted) {
    own.control({"add_user", "limited", server.password()});
    own.control({"set_permissions", "limited", granted.configure, granted.write, granted.read});
    return {.user = "limited"};
  }

  const std::string default_exchange = R"(^amq\.default$)";
};

TEST_F(rabbitmq_permissions, a_worker_that_may_only_read_is_refused_before_it_takes_a_message) {
  other_client.declare(name,
                       {text_field("x-queue-type", "quorum"), number_field("x-delivery-limit", 1)});
  const auto jobs = open();
  drain(*jobs, always_fail);  // Declares the side queues.
  const auto bodies = push_numbered(*jobs, "job", 8);
  const route reader = user_with({.read = ".*"});

  journal seen;
  for (int start = 1; start <= 10; ++start) {
    ASSERT_THAT([&] { drain(*open(reader), seen.recorder(), {}, places(2, 6)); },
                throws_naming("refused"))
        << "at start " << start;
  }
  EXPECT_THAT(seen.bodies(), IsEmpty());

  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_F(rabbitmq_permissions, the_least_rights_of_a_worker_are_enough_for_everything) {
  const auto jobs = open(user_with({
      .configure = "^" + name + R"((\.(dead|isolated|uptime|delayed\..*))?$)",
      .write = default_exchange,
      .read = "^" + name + R"((\.(dead|isolated|delayed\..*))?$)",
  }));
  jobs->push("suspect");
  take_and_vanish(*jobs);
  journal alone;
  drain(*jobs, alone.recorder(), {.max_attempts = 2});
  EXPECT_THAT(alone.attempts(), ElementsAre(2));

  jobs->push("bad");
  const consumer_stats failing = drain(*jobs, always_fail, {.max_attempts = 2, .backoff = 10ms});
  EXPECT_EQ(failing.retried, 1);
  EXPECT_EQ(failing.dead, 1);
  EXPECT_EQ(jobs->counts(), (queue_counts{.ready = 0, .delayed = 0, .dead = 1}));
  EXPECT_EQ(dead_letters(*jobs).at(0).content.body, "bad");

  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(drain(*jobs, always_fail, {.max_attempts = 1}).dead, 1);
  EXPECT_EQ(jobs->purge_dead(), 1);

  jobs->push(message{.body = "later", .delay = 5min});
  EXPECT_EQ(jobs->counts().delayed, 1);
  EXPECT_EQ(log.count("refused"), 0);
}

TEST_F(rabbitmq_permissions, a_pusher_that_may_create_only_its_own_queue_does_so_with_a_warning) {
  const route pusher = user_with({.configure = "^" + name + "$", .write = default_exchange});
  open(pusher)->push("first");
  open(pusher)->push("second");
  EXPECT_TRUE(has_ready(2));
  EXPECT_EQ(log.count("may undo the queues just created"), 1);
}

TEST_F(rabbitmq_permissions, a_pusher_to_a_queue_that_exists_needs_only_the_default_exchange) {
  other_client.declare(name);
  open(user_with({.write = default_exchange}))->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_F(rabbitmq_permissions, a_pusher_that_may_not_make_a_tier_uses_the_longest_with_a_warning) {
  const auto jobs = open();
  jobs->push(message{.body = "makes the first tier", .delay = 3min});
  const auto pusher = open(user_with({.write = default_exchange}));
  pusher->push(message{.body = "has its tier", .delay = 3min});
  EXPECT_THAT(log.lines(), IsEmpty());
  pusher->push(message{.body = "first", .delay = 1h});
  pusher->push(message{.body = "second", .delay = 1h});
  EXPECT_EQ(log.count("a longer delay can hold them up"), 1);
  EXPECT_EQ(jobs->counts().delayed, 4);
  EXPECT_TRUE(other_client.take(name + ".delayed.long", [](const amqp_message_t& taken) {
    EXPECT_EQ(detail::amqp::view(taken.properties.expiration), "3600000");
  }));
}

}  // namespace
}  // namespace millrace::test
