#include "pool/capacity.hpp"

#include <cstdint>
#include <utility>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

class capacity_of_two : public testing::Test {
 protected:
  capacity_of_two() { places.set_limits(2, 100); }

  capacity::result take(std::size_t weight = 0) {
    return places.try_take(weight, [](cursor&) { return true; });
  }

  cursors shared;
  int notices = 0;
  capacity places{shared, [this] { ++notices; }};
};

TEST_F(capacity_of_two, gives_out_exactly_its_places_also_as_the_counts_wrap) {
  for (const std::int32_t start : {0, (1 << 29) - 1, -1}) {
    cursors near_wrap;
    capacity wrapping(near_wrap, [] {});
    wrapping.set_limits(2, 1);
    near_wrap.tail.add_places(start);
    near_wrap.head.add_places(start);
    ASSERT_FALSE(wrapping.holds_more_than(0));
    const grant first = wrapping.reserve(0);
    grant second = wrapping.reserve(0);
    EXPECT_TRUE(first.place && second.place);
    EXPECT_EQ(wrapping.reserve(0).verdict, admission::full);
    second.place.detach();
    wrapping.release(0);
    EXPECT_EQ(wrapping.reserve(0).verdict, admission::accepted);
  }
}

TEST_F(capacity_of_two, a_reservation_frees_itself_once_however_it_is_moved) {
  {
    grant given = places.reserve(60);
    const reservation moved = std::move(given.place);
    EXPECT_EQ(places.bytes_held(), 60);
    EXPECT_TRUE(places.holds_more_than(0));
  }
  EXPECT_EQ(places.bytes_held(), 0);
  EXPECT_FALSE(places.holds_more_than(0));
}

TEST_F(capacity_of_two, a_request_that_fails_keeps_nothing) {
  EXPECT_EQ(take(60), capacity::result::taken);
  EXPECT_EQ(take(41), capacity::result::full);
  EXPECT_EQ(places.try_take(1, [](cursor&) { return false; }), capacity::result::slow_path);
  EXPECT_EQ(places.reserve(101).verdict, admission::too_heavy);
  EXPECT_EQ(take(), capacity::result::taken);
  EXPECT_EQ(take(1), capacity::result::full);
  EXPECT_EQ(places.bytes_held(), 60);
}

TEST_F(capacity_of_two, the_slow_path_stops_all_but_the_holder_of_the_lock) {
  places.set_slow_path(true);
  EXPECT_EQ(take(), capacity::result::slow_path);
  EXPECT_FALSE(places.try_reserve(1));
  EXPECT_FALSE(places.try_commit([](cursor&) { return true; }));
  EXPECT_EQ(places.reserve(1).verdict, admission::accepted);
}

TEST_F(capacity_of_two, tells_of_a_cancelled_reservation_only_while_it_is_watched) {
  places.reserve(0);
  EXPECT_EQ(notices, 0);
  places.set_watched(true);
  places.reserve(0);
  EXPECT_EQ(notices, 1);
}

TEST_F(capacity_of_two, an_heir_takes_what_it_lacks_and_the_rest_is_released) {
  take(50);
  take(50);
  reservation heir;
  places.transfer(50, heir, 70);
  EXPECT_EQ(take(), capacity::result::full);
  EXPECT_EQ(places.grow(heir, 70), admission::full);
  places.transfer(50, heir, 70);
  EXPECT_EQ(places.grow(heir, 70), admission::accepted);
  EXPECT_EQ(places.bytes_held(), 70);
  EXPECT_FALSE(places.holds_more_than(1));
}

TEST_F(capacity_of_two, an_heir_gets_nothing_while_the_pool_is_over_its_bound) {
  take();
  take();
  places.set_limits(1, 100);
  reservation heir;
  places.transfer(0, heir, 0);
  EXPECT_FALSE(heir);
  places.transfer(0, heir, 0);
  EXPECT_TRUE(heir);
}

}  // namespace
}  // namespace millrace::detail
