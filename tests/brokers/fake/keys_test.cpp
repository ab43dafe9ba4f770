// The order of a key, on a broker that does nothing to keep it.

#include <vector>

#include "brokers/fake/fixture.hpp"

namespace millrace::test {
namespace {

using testing::IsEmpty;

class fake_keys : public on_fake_broker {
 protected:
  /// Each body's first letter is its key.
  void push_keyed(const std::vector<std::string>& bodies) {
    for (const std::string& body : bodies) {
      broker.push(message{.body = body, .key = body.substr(0, 1)});
    }
  }

  /// Takes one message, which must be this one.
  static std::uint64_t expect_next(subscription& loans, const std::string& body) {
    const delivery next = take(loans, 1)[0];
    EXPECT_EQ(next.content.body, body);
    EXPECT_EQ(next.content.attempt, 1);
    return next.receipt;
  }
};
INSTANTIATE_TEST_SUITE_P(, fake_keys, testing::Bool(), loans_name);

TEST_P(fake_keys, are_lent_one_message_at_a_time_while_other_keys_go_on) {
  push_keyed({"a0", "a1", "a2", "b0", "b1"});
  const auto loans = broker.subscribe(8, [] {});
  const auto first = expect_next(*loans, "a0");
  settle(*loans, {.receipt = expect_next(*loans, "b0")});
  expect_next(*loans, "b1");
  settle(*loans, {.receipt = first});
  expect_next(*loans, "a1");
  EXPECT_THAT(loans->exchange({}, 8), IsEmpty());
}

TEST_P(fake_keys, keep_their_order_when_a_message_is_given_back) {
  push_keyed({"a0", "a1", "b0"});
  const auto loans = broker.subscribe(8, [] {});
  const auto first = expect_next(*loans, "a0");
  expect_next(*loans, "b0");
  settle(*loans, {first, verdict::give_back});
  settle(*loans, {.receipt = expect_next(*loans, "a0")});
  expect_next(*loans, "a1");
  EXPECT_EQ(broker.deliveries(), 3);
}

TEST_P(fake_keys, wait_for_a_job_of_a_lost_connection_and_for_nothing_else_that_it_held) {
  push_keyed({"a0", "a1", "b0"});
  const auto loans = broker.subscribe(8, [] {});
  const auto running = expect_next(*loans, "a0");
  broker.cut_receivers();
  ASSERT_TRUE(log.says("reconnected"));
  expect_next(*loans, "b0");
  EXPECT_THAT(loans->exchange({}, 8), IsEmpty());
  settle(*loans, {.receipt = running});
  settle(*loans, {.receipt = expect_next(*loans, "a0")});
  expect_next(*loans, "a1");
}

}  // namespace
}  // namespace millrace::test
