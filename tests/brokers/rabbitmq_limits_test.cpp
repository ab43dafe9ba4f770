// A message that is past one of RabbitMQ's size limits is kept whole, and harms no other.

#include <array>
#include <chrono>
#include <cstddef>
#include <string>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::amqp::number_field;
using detail::amqp::table;
using detail::amqp::text_field;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

/// A queue of each type, whose first message has a header frame longer than frame_max. It fitted
/// when it was published, and grew by the x-death header as it expired from another queue.
class rabbitmq_frame_max : public testing::WithParamInterface<std::string>, public rabbitmq {
 protected:
  void SetUp() override {
    const std::string antechamber = name + "-antechamber";
    other_client.declare(
        antechamber, {number_field("x-message-ttl", 1), text_field("x-dead-letter-exchange", ""),
                      text_field("x-dead-letter-routing-key", name)});
    std::array headers{text_field("trace", trace)};
    amqp_basic_properties_t properties{};
    properties._flags = AMQP_BASIC_HEADERS_FLAG;
    properties.headers = table(headers);
    other_client.publish(antechamber, "grown", properties);
    EXPECT_TRUE(has_ready(1));
    other_client.remove(antechamber);
  }

  const std::string trace = counting_text(AMQP_DEFAULT_FRAME_SIZE - 170);
  const std::unique_ptr<queue> jobs = open({.query = "type=" + GetParam()});
};

TEST_P(rabbitmq_frame_max, a_message_that_outgrew_it_in_the_broker_runs_once_like_its_neighbours) {
  auto bodies = push_numbered(*jobs, "neighbour", 7);
  bodies.emplace_back("grown");
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(8));
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(rabbitmq_frame_max, a_message_that_outgrew_it_keeps_its_large_header_through_a_retry) {
  journal seen;
  const auto fail_once = [&](const message& next) {
    seen.add(next);
    if (next.attempt == 1) {
      always_fail(next);
    }
  };
  EXPECT_EQ(drain(*jobs, fail_once, {.backoff = 10ms}).done, 1);
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2));
  for (const message& each : seen.messages()) {
    EXPECT_EQ(each.body, "grown");
    EXPECT_TRUE(each.headers.at("trace") == trace) << "at attempt " << each.attempt;
  }
}

INSTANTIATE_TEST_SUITE_P(on, rabbitmq_frame_max, testing::Values("classic", "quorum"),
                         [](const auto& type) { return type.param; });

class rabbitmq_max_message_size : public own_rabbitmq {
 protected:
  /// It holds for the connections that are made from now on.
  void set_limit(std::size_t size) {
    const std::string setting = "max_message_size, " + std::to_string(size);
    own.evaluate("application:set_env(rabbit, " + setting + "), persistent_term:put(" + setting +
                 ")");
  }
};

TEST_F(rabbitmq_max_message_size, a_message_too_large_to_copy_is_a_dead_letter_until_it_fits) {
  const std::string large = counting_text(2'500'000);
  const header_map headers{{"customer", "17"}, {"kind", "scan"}};
  open({.query = "type=quorum"})->push(large, headers);
  const auto neighbours = push_numbered(*open(), "neighbour", 7);
  set_limit(1'000'000);

  journal seen;
  const auto fail_the_large_one = [&](const message& next) {
    if (next.body == large) {
      always_fail(next);
    }
    seen.add(next);
    EXPECT_TRUE(log.says("max_message_size"));
  };
  drain(*open(), fail_the_large_one, {.backoff = 10ms}, places(8));
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(neighbours));
  EXPECT_THAT(seen.attempts(), Each(1));

  const auto expect_one_whole_letter = [&] {
    const auto letters = dead_letters(*open());
    ASSERT_EQ(letters.size(), 1);
    EXPECT_TRUE(letters[0].content.body == large) << letters[0].content.body.size();
    EXPECT_EQ(letters[0].content.headers, headers);
  };
  expect_one_whole_letter();
  EXPECT_EQ(open()->retry_dead(), 0);
  expect_one_whole_letter();

  set_limit(16'000'000);
  EXPECT_EQ(open()->retry_dead(), 1);
  journal requeued;
  drain(*open(), requeued.recorder());
  ASSERT_THAT(requeued.attempts(), ElementsAre(1));
  EXPECT_TRUE(requeued.bodies().at(0) == large);
  EXPECT_EQ(requeued.messages().at(0).headers, headers);
  EXPECT_TRUE(counts(&queue_counts::dead, 0));
  EXPECT_THAT(dead_letters(*open()), IsEmpty());
}

}  // namespace
}  // namespace millrace::test
