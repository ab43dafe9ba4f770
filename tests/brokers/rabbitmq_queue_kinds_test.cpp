// RabbitMQ queues that can't keep millrace's promises, and a header that has no unsigned reading.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using detail::amqp::bytes;
using detail::amqp::number_field;
using detail::amqp::table;
using detail::amqp::text_field;
using testing::AllOf;
using testing::ElementsAre;

class rabbitmq_transient_queue : public rabbitmq {
 protected:
  rabbitmq_transient_queue() {
    other_client.declare(name, {}, {.durable = false, .auto_delete = false});
  }
};

TEST_F(rabbitmq_transient_queue, a_push_is_refused_and_told_how_to_accept_the_risk) {
  const auto jobs = open();
  EXPECT_THAT([&] { jobs->push("job"); },
              AllOf(throws_naming("not durable"), throws_naming("durable=false")));
  EXPECT_EQ(jobs->counts().ready, 0);
}

TEST_F(rabbitmq_transient_queue, a_push_works_if_the_address_accepts_the_risk) {
  open({.query = "durable=false"})->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_F(rabbitmq_transient_queue, a_worker_runs_its_messages_and_warns) {
  other_client.publish(name, "job");
  journal seen;
  drain(*open(), seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("job"));
  EXPECT_GE(log.count("not durable"), 1);
}

class rabbitmq_stream : public rabbitmq {
 protected:
  void expect_it_is_refused(std::vector<amqp_table_entry_t> arguments) {
    arguments.push_back(text_field("x-queue-type", "stream"));
    other_client.declare(name, std::move(arguments));
    EXPECT_THAT([&] { return open()->subscribe(1, [] {}); }, throws_naming("stream"));
    EXPECT_THAT([&] { open()->push("job"); }, throws_naming("stream"));
  }
};

TEST_F(rabbitmq_stream, is_refused_to_a_worker_and_to_a_pusher) {
  expect_it_is_refused({});
}

TEST_F(rabbitmq_stream, is_refused_if_it_has_a_size_limit) {
  expect_it_is_refused({number_field("x-max-length-bytes", 1'000'000)});
}

TEST_F(rabbitmq_stream, is_refused_if_it_has_an_age_limit) {
  expect_it_is_refused({text_field("x-max-age", "1h")});
}

TEST_F(rabbitmq, an_auto_delete_queue_is_refused_to_a_worker_and_keeps_its_messages) {
  other_client.declare(name, {}, {.durable = true, .auto_delete = true});
  for (const char* body : {"a", "b", "c"}) {
    other_client.publish(name, body);
  }
  EXPECT_THAT([&] { return open()->subscribe(1, [] {}); }, throws_naming("auto-delete"));
  EXPECT_TRUE(has_ready(3));
}

/// The wire holds a signed value, which rabbitmq-c declares as unsigned.
amqp_table_entry_t decimal_field(std::string_view name, std::int32_t value, std::uint8_t decimals) {
  const amqp_decimal_t number{.decimals = decimals, .value = static_cast<std::uint32_t>(value)};
  return {bytes(name), {.kind = AMQP_FIELD_KIND_DECIMAL, .value = {.decimal = number}}};
}

TEST_F(rabbitmq, a_negative_decimal_header_keeps_its_sign) {
  const auto jobs = open();
  std::array headers{decimal_field("refund", -1234, 2), decimal_field("rounding", -5, 2)};
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG;
  properties.headers = table(headers);
  other_client.publish(name, "job", properties);
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_EQ(seen.messages().at(0).headers,
            (header_map{{"refund", "-12.34"}, {"rounding", "-0.05"}}));
}

}  // namespace
}  // namespace millrace::test
