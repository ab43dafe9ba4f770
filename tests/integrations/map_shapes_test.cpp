// Programs whose own names, or generic functions, must not trip over the insides of map.

#include <cstddef>
#include <stop_token>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

// NOLINTBEGIN(readability-identifier-naming): Qt has these macros.
#define slots
#define signals public
#define emit
// NOLINTEND(readability-identifier-naming)
#include <millrace/map.hpp>
#include <millrace/task_group.hpp>
#undef slots
#undef signals
#undef emit

namespace outside {

struct parcel {
  int number;
};

template <class T>
std::size_t owned_bytes(const T& /*any*/) {
  return 0;
}

}  // namespace outside

namespace millrace::test {
namespace {

TEST(map, takes_a_generic_function_that_forwards_its_token) {
  const auto unwrap = [](outside::parcel given, std::stop_token&& stop) {
    return outside::parcel{std::stop_token(std::move(stop)).stop_possible() ? given.number : -1};
  };
  const auto forwarding = [&](outside::parcel given, auto&& stop) {
    return unwrap(given, std::forward<decltype(stop)>(stop));
  };
  thread_pool pool(2);
  std::vector<int> seen;
  for (const outside::parcel each : map(pool, std::vector<outside::parcel>{{1}, {2}}, forwarding)) {
    seen.push_back(each.number);
  }
  EXPECT_THAT(seen, testing::ElementsAre(1, 2));
}

}  // namespace
}  // namespace millrace::test
