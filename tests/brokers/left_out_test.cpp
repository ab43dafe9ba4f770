// This program has an open_queue of its own, compiled with every server's option off.

#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/queue.hpp>

namespace millrace::test {
namespace {

void expect_refusal(const std::string& scheme, const std::string& option) {
  using testing::HasSubstr;
  EXPECT_THAT([&] { return open_queue(scheme + "://user:secret@127.0.0.1/orders"); },
              testing::ThrowsMessage<queue_error>(
                  testing::AllOf(HasSubstr(option), testing::Not(HasSubstr("secret")))));
}

TEST(a_broker_that_was_left_out, is_refused_with_the_option_that_builds_it_in) {
  expect_refusal("stomp", "-DMILLRACE_WITH_ACTIVEMQ=ON");
  expect_refusal("stomp+ssl", "-DMILLRACE_WITH_ACTIVEMQ=ON");
  expect_refusal("amqp", "-DMILLRACE_WITH_RABBITMQ=ON");
  expect_refusal("amqps", "-DMILLRACE_WITH_RABBITMQ=ON");
}

TEST(postgresql_that_was_left_out, is_refused_with_the_option_that_builds_it_in) {
  expect_refusal("postgresql", "-DMILLRACE_WITH_POSTGRESQL=ON");
  expect_refusal("postgres", "-DMILLRACE_WITH_POSTGRESQL=ON");
}

}  // namespace
}  // namespace millrace::test
