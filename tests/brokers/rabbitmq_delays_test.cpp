// Delays of over two minutes, which are too long to wait for.

#include <chrono>
#include <map>
#include <string>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/amqp/address.hpp"
#include "queues/amqp/receiver.hpp"
#include "queues/amqp/topology.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class rabbitmq_delays : public rabbitmq {
 protected:
  std::string tier(const std::string& suffix) const { return name + ".delayed." + suffix; }

  bool has_tier(const std::string& suffix) const {
    return detail::amqp::connection(target).depth(tier(suffix)).has_value();
  }

  /// Removes the message that is next to expire from a tier, and returns its body and expiry.
  std::string take_head(const std::string& suffix) {
    std::string head;
    other_client.take(tier(suffix), [&](const amqp_message_t& taken) {
      head.append(detail::amqp::view(taken.body)).append(" ");
      head.append(detail::amqp::view(taken.properties.expiration));
    });
    return head;
  }

  const std::unique_ptr<queue> jobs = open();
  const detail::endpoint target = detail::amqp::parse_endpoint(server.address(name), {});
};

TEST_F(rabbitmq_delays, a_long_one_shares_its_queue_with_none_that_is_over_twice_as_long) {
  const detail::amqp::topology queues(target);
  std::map<std::string, std::chrono::milliseconds> shortest;
  for (auto delay = 2min + 1ms; delay <= detail::amqp::topology::longest_delay(); delay += 1min) {
    const auto to = queues.way_to(detail::queue_role::delayed, delay);
    ASSERT_EQ(to.delay, delay);
    ASSERT_LE(delay, 2 * shortest.try_emplace(to.queue, delay).first->second) << to.queue;
  }
}

TEST_F(rabbitmq_delays, neither_a_push_nor_a_retry_waits_behind_a_much_longer_one) {
  jobs->push(message{.body = "tomorrow", .delay = 24h});
  jobs->push(message{.body = "soon", .delay = 10min});
  jobs->push("retried");
  const auto loans = jobs->subscribe(1, [] {});
  settle(*loans, {take(*loans, 1)[0].receipt, verdict::retry, 36h});
  loans->close();
  EXPECT_EQ(jobs->counts(), (queue_counts{.ready = 0, .delayed = 3, .dead = 0}));
  EXPECT_EQ(take_head("15m"), "soon 600000");
  EXPECT_EQ(take_head("1d"), "tomorrow 86400000");
  EXPECT_EQ(take_head("2d"), "retried 129600000");
}

TEST_F(rabbitmq_delays, make_no_queue_until_one_is_needed) {
  jobs->push(message{.body = "short", .delay = 2min});
  jobs->subscribe(1, [] {})->close();
  EXPECT_EQ(jobs->counts().delayed, 1);
  EXPECT_FALSE(has_tier("4m"));
  jobs->push(message{.body = "long", .delay = 5min});
  EXPECT_TRUE(has_tier("8m"));
  EXPECT_FALSE(has_tier("15m"));
}

TEST_F(rabbitmq_delays, in_a_queue_that_is_newer_than_the_worker_keep_it_from_looking_empty) {
  const auto worker = detail::amqp::open_receiver(target, {});
  EXPECT_TRUE(eventually([&] { return worker->looks_empty(); }));
  jobs->push(message{.body = "later", .delay = 20min});
  EXPECT_FALSE(worker->looks_empty());
  EXPECT_EQ(take_head("30m"), "later 1200000");
  EXPECT_TRUE(eventually([&] { return worker->looks_empty(); }));
}

TEST_F(rabbitmq_delays, end_in_the_main_queue_also_from_where_the_first_release_put_them) {
  jobs->push(message{.body = "makes the tier", .delay = 3min});
  EXPECT_EQ(take_head("4m"), "makes the tier 180000");
  amqp_basic_properties_t nearly_due{};
  nearly_due._flags = AMQP_BASIC_EXPIRATION_FLAG;
  nearly_due.expiration = detail::amqp::bytes("1000");
  other_client.publish(tier("4m"), "new", nearly_due);
  other_client.publish(tier("long"), "old", nearly_due);
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), testing::UnorderedElementsAre("new", "old"));
}

}  // namespace
}  // namespace millrace::test
