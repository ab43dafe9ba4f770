#include <atomic>
#include <memory>
#include <numeric>
#include <ranges>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/map.hpp>

#include "integrations/map_samples.hpp"
#include "support/signals.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;
using testing::StrEq;
using testing::ThrowsMessage;

bool is_stopped_in_time(const std::stop_token& stop) {
  return eventually([&] { return stop.stop_requested(); });
}

TEST(map, keeps_the_order_when_the_first_call_ends_last) {
  tally others;
  thread_pool pool({.max_threads = 2, .queue_capacity = 0});
  const auto slow_first = [&](int number) {
    if (number == 0) {
      EXPECT_TRUE(others.reaches(4));
    }
    others.add();
    return number;
  };
  EXPECT_THAT(collect(map(pool, std::views::iota(0, 5), slow_first)), ElementsAre(0, 1, 2, 3, 4));
}

TEST(map, reads_an_endless_input_no_further_than_its_window) {
  thread_pool pool({.max_threads = 3, .queue_capacity = unbounded});
  for (const int window : {0, 1, 5}) {
    int reads = 0;
    int consumed = 0;
    const map_options options{.window = static_cast<std::size_t>(window)};
    // The default window grows for cheap elements.
    const auto function = window == 0 ? +twice_slowly : +twice;
    for (const int result : map(pool, counted(reads), function, options) | std::views::take(500)) {
      ASSERT_EQ(result, 2 * consumed);
      ASSERT_EQ(reads - consumed++, window == 0 ? 12 : window);
    }
    EXPECT_EQ(consumed, 500);
  }
}

TEST(map, does_nothing_until_it_is_read_and_nothing_for_an_empty_input) {
  thread_pool pool(2);
  int reads = 0;
  const auto unread = map(pool, counted(reads), twice);
  EXPECT_THAT(collect(map(pool, std::vector<int>(), twice)), testing::IsEmpty());
  EXPECT_EQ(reads, 0);
  EXPECT_EQ(pool.stats().offered, 0U);
}

TEST(map, copies_what_a_single_pass_input_overwrites) {
  thread_pool pool(2);
  std::istringstream text("one three eleven");
  EXPECT_THAT(collect(map(pool, std::views::istream<std::string>(text),
                          [](const std::string& word) { return word + "!"; })),
              ElementsAre("one!", "three!", "eleven!"));
}

TEST(map, passes_move_only_values_between_stages_on_a_pool_of_one_place) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  auto boxes = map(pool, std::vector{1, 2, 3}, [](int n) { return std::make_unique<int>(n); });
  EXPECT_THAT(collect(map(pool, std::move(boxes), [](std::unique_ptr<int> box) { return *box; })),
              ElementsAre(1, 2, 3));
}

TEST(map, waits_for_places_whatever_the_overflow_policy) {
  for (const overflow::policy& policy :
       {overflow::policy(overflow::reject{}), overflow::policy(overflow::drop_newest{})}) {
    thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = policy});
    EXPECT_EQ(collect(map(pool, std::views::iota(0, 100), twice)).size(), 100U);
  }
}

TEST(map, throws_the_first_exception_in_input_order_after_the_results_before_it) {
  thread_pool pool(2);
  tally later_threw;
  const auto failing = [&](int number) {
    if (number == 2) {
      EXPECT_TRUE(later_threw.reaches(1));
      throw std::runtime_error("two");
    }
    if (number == 3) {
      later_threw.add();
      throw std::runtime_error("three");
    }
    EXPECT_LT(number, 2) << "a call started after an earlier one had failed";
    return number;
  };
  auto results = map(pool, std::views::iota(0), failing);
  std::vector<int> seen;
  EXPECT_THAT([&] { std::ranges::copy(results, std::back_inserter(seen)); },
              ThrowsMessage<std::runtime_error>(StrEq("two")));
  EXPECT_THAT(seen, ElementsAre(0, 1));
  EXPECT_TRUE(results.begin() == results.end());
}

TEST(map, throws_what_the_input_throws_after_the_results_before_it) {
  thread_pool pool(2);
  auto broken = std::views::iota(0) | std::views::transform([](int number) {
                  return number < 3 ? number : throw std::runtime_error("unreadable");
                });
  std::vector<int> seen;
  EXPECT_THAT([&] { std::ranges::copy(map(pool, broken, twice), std::back_inserter(seen)); },
              ThrowsMessage<std::runtime_error>(StrEq("unreadable")));
  EXPECT_THAT(seen, ElementsAre(0, 2, 4));
}

TEST(map, stops_and_awaits_its_calls_when_it_is_left_early) {
  thread_pool pool(1);
  tally started;
  tally stopped;
  const auto lingering = [&](int number, const std::stop_token& stop) {
    started.add();
    if (number > 0 && is_stopped_in_time(stop)) {
      stopped.add();
    }
    return number;
  };
  {
    auto results = map(pool, std::views::iota(0), lingering);
    EXPECT_EQ(*results.begin(), 0);
    ASSERT_TRUE(started.reaches(2));
  }
  EXPECT_EQ(stopped.count(), 1U);
  EXPECT_EQ(started.count(), 2U);
}

TEST(map, nests_inside_the_tasks_of_its_own_small_pool) {
  for (const std::size_t threads : {1U, 3U}) {
    for (const std::size_t capacity : {0U, 1U, 100U}) {
      thread_pool pool({.max_threads = threads, .queue_capacity = capacity});
      const auto sum_below = [&](int limit) {
        const auto all = collect(map(pool, std::views::iota(0, limit), twice));
        return std::accumulate(all.begin(), all.end(), 0);
      };
      auto outer = pool.submit(
          [&] { return collect(map(pool, std::vector{1, 2, 10, 50, 100}, sum_below)); });
      ASSERT_TRUE(outer.wait_for(timeout));
      EXPECT_THAT(outer.get(), ElementsAre(0, 2, 90, 2450, 9900));
    }
  }
}

TEST(for_each, changes_a_container_in_place) {
  thread_pool pool(3);
  std::vector<int> numbers(1000, 1);
  for_each(pool, numbers, [](int& number) { ++number; });
  EXPECT_THAT(numbers, testing::Each(2));
}

TEST(for_each, stops_even_earlier_calls_at_the_first_exception_and_awaits_them) {
  thread_pool pool(2);
  tally started;
  std::atomic<bool> stopped = false;
  const auto second_fails = [&](int number, const std::stop_token& stop) {
    started.add();
    if (number == 0) {
      stopped = is_stopped_in_time(stop);
      throw std::runtime_error("interrupted");
    }
    EXPECT_TRUE(started.reaches(2));
    throw std::runtime_error("the cause");
  };
  EXPECT_THAT([&] { for_each(pool, std::views::iota(0), second_fails); },
              ThrowsMessage<std::runtime_error>(StrEq("the cause")));
  EXPECT_TRUE(stopped);
  EXPECT_EQ(started.count(), 2U);
}

TEST(for_each, reports_a_shutdown_rather_than_end_short) {
  thread_pool pool(2);
  EXPECT_THROW(for_each(pool, std::views::iota(0), [&](int) { pool.shutdown(); }), rejected);
}

TEST(for_each, passes_on_the_stop_of_shutdown_now_and_reports_what_never_ran) {
  thread_pool pool(1);
  const auto stopper = [&](int, const std::stop_token& stop) {
    EXPECT_TRUE(eventually([&] { return pool.stats().queued == 2; }));
    pool.shutdown_now();
    EXPECT_TRUE(stop.stop_requested());
  };
  EXPECT_THROW(for_each(pool, std::views::iota(0, 3), stopper), discarded);
}

}  // namespace
}  // namespace millrace::test
