#include <gmock/gmock.h>

#include "queues/amqp/address.hpp"

namespace millrace::detail::amqp {
namespace {

TEST(an_amqp_address, has_the_brokers_own_defaults) {
  const endpoint target = parse_endpoint("amqp://localhost?queue=orders", {});
  EXPECT_EQ(target.address.user, "guest");
  EXPECT_EQ(target.address.password, "guest");
  EXPECT_EQ(target.address.path, "/");
  EXPECT_EQ(target.address.port, 5672);
  EXPECT_EQ(target.queue, "orders");
  EXPECT_EQ(parse_endpoint("amqps://localhost?queue=orders", {}).address.port, 5671);
}

TEST(an_amqp_address, has_the_default_password_only_with_the_default_user) {
  EXPECT_EQ(parse_endpoint("amqp://me@localhost?queue=q", {}).address.password, "");
  EXPECT_EQ(parse_endpoint("amqp://:other@localhost?queue=q", {}).address.password, "other");
}

TEST(an_amqp_address, is_refused_by_the_name_of_a_parameter_that_makes_no_sense) {
  for (const std::string name : {"type", "durable", "max-priority"}) {
    EXPECT_THAT([&] { return parse_endpoint("amqp://localhost?queue=q&" + name + "=maybe", {}); },
                testing::ThrowsMessage<queue_error>(testing::HasSubstr(name + " must be")));
  }
}

TEST(an_amqp_address, takes_a_max_priority_that_a_classic_queue_can_have) {
  const auto stated = [](const std::string& query) {
    return stated_max_priority(parse_endpoint("amqp://localhost?queue=q" + query, {}));
  };
  EXPECT_EQ(stated(""), 0);
  EXPECT_EQ(stated("&max-priority=255"), 255);
  for (const char* wrong : {"0", "-1", "256", "", "5&type=quorum"}) {
    EXPECT_THROW(stated(std::string("&max-priority=") + wrong), queue_error) << wrong;
  }
}

}  // namespace
}  // namespace millrace::detail::amqp
