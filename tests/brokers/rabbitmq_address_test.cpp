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
  for (const std::string name : {"type", "durable"}) {
    EXPECT_THAT([&] { return parse_endpoint("amqp://localhost?queue=q&" + name + "=maybe", {}); },
                testing::ThrowsMessage<queue_error>(testing::HasSubstr(name + " must be")));
  }
}

}  // namespace
}  // namespace millrace::detail::amqp
