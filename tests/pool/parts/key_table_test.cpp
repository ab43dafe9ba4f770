#include "pool/key_table.hpp"

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

using namespace std::chrono_literals;

TEST(hash_table, tells_apart_elements_that_have_one_hash) {
  struct element : hash_node<element> {
    int value = 0;
  };
  hash_table<element> table;
  const auto find = [&](int value) {
    return table.find(7, [value](const element& each) { return each.value == value; });
  };
  for (int value = 0; value < 100; ++value) {
    table.add(7, std::make_unique<element>()).value = value;
  }
  for (int value = 0; value < 100; value += 3) {
    table.erase(*find(value));
  }
  for (int value = 0; value < 100; ++value) {
    EXPECT_EQ(find(value) != nullptr, value % 3 != 0);
  }
}

TEST(key_table, finds_every_key_as_it_grows_and_shrinks) {
  constexpr std::size_t count = 30'000;
  const auto name = [](std::size_t number) {
    return std::string(number % 60, 'k') + std::to_string(number);
  };
  key_table keys;
  std::vector<key_state*> added;
  while (added.size() < count) {
    added.push_back(&keys.find_or_add(name(added.size())));
  }
  for (std::size_t number = 0; number < count; ++number) {
    ASSERT_EQ(keys.size(), count - number);
    ASSERT_EQ(&keys.find_or_add(name(number)), added[number]);
    keys.forget_if_unused(*added[number]);
  }
  EXPECT_EQ(keys.size(), 0);
}

TEST(key_table, keeps_a_key_while_it_has_a_place_or_a_running_task) {
  key_table keys;
  keys.set_limits({.concurrency = 2, .places = 1}, port::now());
  key_state& key = keys.find_or_add(1);
  key.places = 1;
  EXPECT_TRUE(keys.is_full(key));
  keys.forget_if_unused(key);
  key.places = 0;
  key.running = 2;
  EXPECT_EQ(keys.opens_at(key), port::never);
  keys.forget_if_unused(key);
  EXPECT_EQ(keys.size(), 1);
}

TEST(key_table, keeps_an_unused_key_only_until_its_rate_has_recovered) {
  const port::time_point now = port::now();
  key_table keys;
  keys.set_limits({.concurrency = 1, .places = unbounded, .rate = {.starts = 1, .per = 1h}}, now);
  key_state& key = keys.find_or_add(1);
  key.starts.count_start(keys.rate(), now);
  keys.forget_if_unused(key);
  EXPECT_EQ(keys.opens_at(keys.find_or_add(1)), now + 1h);
  keys.forget_recovered(now + 2h);
  ASSERT_EQ(keys.size(), 1) << "it is in use again";
  keys.forget_if_unused(key);
  keys.forget_recovered(now + 59min);
  EXPECT_EQ(keys.size(), 1);
  keys.forget_recovered(now + 1h);
  EXPECT_EQ(keys.size(), 0);
}

}  // namespace
}  // namespace millrace::detail
