#include "consumer/window_limit.hpp"

#include <gtest/gtest.h>

namespace millrace::test {
namespace {

class a_window_limit : public testing::Test {
 protected:
  /// The window after `count` messages of this size, each of which is the only one held.
  std::size_t after(std::size_t count, std::size_t bytes) {
    for (std::size_t i = 0; i < count; ++i) {
      window.record(bytes, 1);
    }
    return window.value();
  }

  detail::consuming::window_limit window{{.places = 100, .byte_budget = 1000}};
};

TEST_F(a_window_limit, is_the_places_of_a_pool_with_no_budget) {
  window.follow({.places = 70, .byte_budget = unbounded}, 0);
  EXPECT_EQ(window.value(), 70);
  EXPECT_EQ(after(10, 1'000'000), 70);
}

TEST_F(a_window_limit, starts_at_one_and_doubles_up_to_the_places_for_light_messages) {
  EXPECT_EQ(window.value(), 1);
  EXPECT_EQ(after(1, 1), 2);
  EXPECT_EQ(after(3, 1), 8);
  EXPECT_EQ(after(60, 1), 100);
}

TEST_F(a_window_limit, stays_put_while_sizes_do) {
  EXPECT_EQ(after(10, 100), 16);
  for (int i = 0; i < 100; ++i) {
    EXPECT_EQ(after(1, 100), 16);
  }
}

TEST_F(a_window_limit, falls_within_two_budgets_of_heavy_messages_and_recovers_after_them) {
  EXPECT_EQ(after(100, 1), 100);
  EXPECT_EQ(after(4, 500), 5);
  EXPECT_EQ(after(100, 1), 100);
}

TEST_F(a_window_limit, leaves_room_beside_the_messages_that_are_held) {
  window.follow({.places = 100, .byte_budget = 1000}, 30);
  EXPECT_EQ(window.value(), 31);
  window.record(1, 31);
  EXPECT_EQ(window.value(), 32);
}

}  // namespace
}  // namespace millrace::test
