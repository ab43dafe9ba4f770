#include "consumer/fetch_limit.hpp"

#include <gtest/gtest.h>

namespace millrace::test {
namespace {

using detail::consuming::fetch_limit;

TEST(a_fetch_limit, doubles_while_the_queue_fills_it) {
  fetch_limit limit;
  for (const std::size_t expected : {16U, 32U, 64U, 128U}) {
    EXPECT_EQ(limit.value(), expected);
    limit.record(expected, expected);
  }
}

TEST(a_fetch_limit, falls_at_once_to_what_the_queue_had) {
  fetch_limit limit;
  limit.record(16, 5);
  EXPECT_EQ(limit.value(), 6);
  limit.record(6, 0);
  EXPECT_EQ(limit.value(), 1);
}

TEST(a_fetch_limit, stays_as_it_is_while_the_pool_has_little_room) {
  fetch_limit limit;
  for (const std::size_t room : {0U, 1U, 8U, 8U}) {
    limit.record(room, room);
    EXPECT_EQ(limit.value(), 16);
  }
}

}  // namespace
}  // namespace millrace::test
