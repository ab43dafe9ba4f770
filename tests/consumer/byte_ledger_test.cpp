#include "consumer/byte_ledger.hpp"

#include <gtest/gtest.h>

#include "consumer/held_messages.hpp"

namespace millrace::test {
namespace {

class a_byte_ledger : public testing::Test {
 protected:
  detail::consuming::byte_ledger bytes;
  held_message ten{.content = {.body = "12345", .headers = {{"ab", "cde"}}, .id = "not counted"}};
};

TEST_F(a_byte_ledger, counts_bodies_and_headers_until_they_are_removed) {
  bytes.set_budget(11);
  bytes.add(ten);
  EXPECT_EQ(bytes.total(), 10);
  EXPECT_FALSE(bytes.is_full());
  bytes.set_budget(10);
  EXPECT_TRUE(bytes.is_full());
  ten.content = {};
  bytes.remove(ten);
  EXPECT_EQ(bytes.total(), 0);
}

TEST_F(a_byte_ledger, weighs_no_message_above_the_budget_but_counts_all_of_it) {
  bytes.set_budget(4);
  bytes.add(ten);
  EXPECT_EQ(bytes.weight_of(ten), 4);
  EXPECT_EQ(bytes.total(), 10);
}

TEST_F(a_byte_ledger, counts_nothing_that_came_while_there_was_no_budget) {
  bytes.add(ten);
  bytes.set_budget(100);
  EXPECT_EQ(bytes.weight_of(ten), 0);
  bytes.remove(ten);
  EXPECT_EQ(bytes.total(), 0);
}

}  // namespace
}  // namespace millrace::test
