#include "queues/stomp/address.hpp"

#include <gmock/gmock.h>

namespace millrace::detail::stomp {
namespace {

using testing::HasSubstr;

std::string refusal_of(std::string_view address) {
  try {
    static_cast<void>(parse_endpoint(address, {}));
  } catch (const queue_error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(broker_address, is_taken_apart_and_decoded) {
  const endpoint target =
      parse_endpoint("STOMP+SSL://a%40b:p%2F:w+@[::1]:7/my%20jobs/eu?heartbeat=3", {});
  EXPECT_TRUE(target.address.tls);
  EXPECT_EQ(target.address.user, "a@b");
  EXPECT_EQ(target.address.password, "p/:w+");
  EXPECT_EQ(target.address.host, "::1");
  EXPECT_EQ(target.address.heartbeat.count(), 3);
  EXPECT_EQ(target.address.printable, "stomp+ssl://[::1]:7");
  EXPECT_EQ(target.queue, "my jobs/eu");
  EXPECT_EQ(target.queue_name(queue_role::dead), "my jobs/eu.dead");
}

TEST(broker_address, has_the_usual_port_by_default) {
  EXPECT_EQ(parse_endpoint("stomp://localhost/q", {}).address.port, 61613);
  EXPECT_EQ(parse_endpoint("stomp+ssl://localhost/q", {}).address.port, 61614);
}

TEST(broker_address, yields_to_a_password_in_the_options) {
  EXPECT_EQ(parse_endpoint("stomp://u:old@localhost/q", {.password = "new"}).address.password,
            "new");
}

TEST(broker_address, that_is_malformed_is_refused_without_a_piece_of_its_password) {
  for (const std::string password : {"4242@x", "4242/x", "4242?x", "4242#x", "4242 x", "4242%x"}) {
    const std::string refusal = refusal_of("stomp://user:" + password + "@localhost/q");
    EXPECT_THAT(refusal, HasSubstr("percent-escape")) << password;
    EXPECT_THAT(refusal, testing::Not(HasSubstr("4242")));
  }
}

TEST(broker_address, is_refused_with_the_cause) {
  EXPECT_THAT(refusal_of("stomp:///q"), HasSubstr("no host"));
  EXPECT_THAT(refusal_of("stomp://localhost:65536/q"), HasSubstr("port"));
  EXPECT_THAT(refusal_of("stomp://localhost/q?heartbeat=0"), HasSubstr("heartbeat must"));
  EXPECT_THAT(refusal_of("stomp://localhost/q?hartbeat=1"), HasSubstr("unknown parameter"));
  EXPECT_THAT(refusal_of("stomp://localhost"), HasSubstr("no queue"));
  EXPECT_THAT(refusal_of("stomp://localhost/topic/news"), HasSubstr("topic"));
}

TEST(broker_address, may_spell_its_queue_as_a_stomp_destination) {
  EXPECT_EQ(parse_endpoint("stomp://localhost/queue/orders", {}).queue, "orders");
}

TEST(broker_address, may_name_a_queue_in_any_script) {
  EXPECT_EQ(parse_endpoint("stomp://localhost/a%C3%A9%EF%BF%BD%F4%8F%BF%BF", {}).queue,
            "a\u00E9\uFFFD\U0010FFFF");
}

TEST(broker_address, never_names_what_activemq_would_read_as_other_queues) {
  for (const std::string name : {"a.*", "a.%3E", "a,b", "a%3Fconsumer.exclusive=true", "topic://a",
                                 "a%0Ab", "a%20", "%FF"}) {
    EXPECT_THAT(refusal_of("stomp://localhost/" + name), HasSubstr("name of an ActiveMQ")) << name;
  }
}

}  // namespace
}  // namespace millrace::detail::stomp
