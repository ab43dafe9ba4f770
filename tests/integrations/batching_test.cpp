// The promises of map and for_each, on inputs that are long and cheap enough to be batched.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <deque>
#include <exception>
#include <list>
#include <memory>
#include <numeric>
#include <ranges>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <pthread.h>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/map.hpp>

#include "integrations/map_samples.hpp"
#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int many = 50'000;
constexpr int midway = 30'011;

/// The two kinds of input, each of the numbers below a count.
struct by_index {
  static auto numbers(int count) { return std::views::iota(0, count); }
};
struct by_reading {
  static auto numbers(int count) {
    return std::views::iota(0, count) | std::views::transform([](int number) { return number; });
  }
};
static_assert(detail::indexable<decltype(by_index::numbers(0))>);
static_assert(!detail::indexable<decltype(by_reading::numbers(0))>);

/// Reads results that should be twice 0, 1, 2 and so on, and counts them.
template <class Results>
void read_doubles(Results&& results, int& count) {
  for (const int result : results) {
    ASSERT_EQ(result, 2 * count++);
  }
}

template <class Kind>
class batching : public testing::Test {};
using input_kinds = testing::Types<by_index, by_reading>;
TYPED_TEST_SUITE(batching, input_kinds, );

TYPED_TEST(batching, puts_cheap_elements_into_fewer_tasks_and_keeps_their_order) {
  thread_pool pool(3);
  int count = 0;
  read_doubles(map(pool, TypeParam::numbers(many), twice), count);
  EXPECT_EQ(count, many);
  EXPECT_LT(pool.stats().completed, many);
}

TYPED_TEST(batching, gives_each_slow_element_a_task) {
  thread_pool pool(2);
  for_each(pool, TypeParam::numbers(200), twice_slowly);
  pool.wait_idle();
  EXPECT_EQ(pool.stats().completed, 200U);
}

TYPED_TEST(batching, calls_once_for_each_element_as_costs_change_on_any_pool) {
  for (const std::size_t capacity : {0U, 100U}) {
    for (const std::size_t window : {0U, 100U, 1'000'000U}) {
      thread_pool pool({.max_threads = 3, .queue_capacity = capacity});
      std::vector<int> calls(many);
      const auto uneven = [&](int number) {
        if (number % 10'000 > 9990) {
          compute_for(500us);
        }
        ++calls[static_cast<std::size_t>(number)];
        return 2 * number;
      };
      for_each(pool, TypeParam::numbers(many), uneven, {.window = window});
      int count = 0;
      read_doubles(map(pool, TypeParam::numbers(many), uneven, {.window = window}), count);
      EXPECT_EQ(count, many);
      EXPECT_EQ(std::ranges::count(calls, 2), many);
    }
  }
}

TYPED_TEST(batching, shares_out_elements_that_turn_slow) {
  thread_pool pool(2);
  std::atomic<int> running = 0;
  std::atomic<bool> overlapped = false;
  for_each(pool, TypeParam::numbers(many + 200), [&](int number) {
    if (number >= many && !overlapped) {
      if (++running > 1) {
        overlapped = true;
      }
      compute_for(10ms);
      --running;
    }
  });
  EXPECT_TRUE(overlapped);
}

TYPED_TEST(batching, throws_after_all_the_results_before_the_exception) {
  thread_pool pool(3);
  const auto failing = [](int number) {
    return number < midway ? 2 * number : throw std::runtime_error(std::to_string(number));
  };
  int count = 0;
  EXPECT_THAT([&] { read_doubles(map(pool, TypeParam::numbers(many), failing), count); },
              ThrowsMessage<std::runtime_error>(std::to_string(midway)));
  EXPECT_EQ(count, midway);
}

#ifdef __GLIBCXX__  // libc++ can't take that unwinding past any `catch (...)`.
TYPED_TEST(batching, reports_the_end_of_a_thread_after_all_the_results_before_it) {
  thread_pool pool({.max_threads = 2, .hooks = {.on_error = [](const std::exception_ptr&) {}}});
  const auto exiting = [](int number) {
    if (number == midway) {
      ::pthread_exit(nullptr);
    }
    return 2 * number;
  };
  int count = 0;
  EXPECT_THAT([&] { read_doubles(map(pool, TypeParam::numbers(many), exiting), count); },
              ThrowsMessage<std::runtime_error>(HasSubstr("pthread_exit")));
  EXPECT_EQ(count, midway);
}
#endif

TYPED_TEST(batching, starts_no_call_after_one_that_an_exception_has_stopped) {
  thread_pool pool(2);
  std::atomic<int> saw_the_stop = 0;
  const auto failing = [&](int number, const std::stop_token& stop) {
    if (number == midway) {
      throw std::runtime_error("midway");
    }
    if (number > midway) {
      compute_for(1ms);
    }
    saw_the_stop += stop.stop_requested() ? 1 : 0;
  };
  EXPECT_THROW(for_each(pool, TypeParam::numbers(many), failing), std::runtime_error);
  EXPECT_LE(saw_the_stop, 1);
}

TYPED_TEST(batching, starts_no_call_after_one_that_leaving_the_view_has_stopped) {
  thread_pool pool(2);
  std::atomic<int> saw_the_stop = 0;
  const auto slow_after_midway = [&](int number, const std::stop_token& stop) {
    if (number > midway) {
      compute_for(1ms);
    }
    saw_the_stop += stop.stop_requested() ? 1 : 0;
    return number;
  };
  for (const int result : map(pool, TypeParam::numbers(many), slow_after_midway)) {
    if (result == midway) {
      break;
    }
  }
  EXPECT_LE(saw_the_stop, 2);
}

TYPED_TEST(batching, ends_a_batch_at_shutdown_now) {
  thread_pool pool(1);
  int last = 0;
  const auto stopper = [&](int number) {
    last = number;
    if (number == midway) {
      pool.shutdown_now();
    }
  };
  EXPECT_THROW(for_each(pool, TypeParam::numbers(many), stopper), std::runtime_error);
  EXPECT_THAT(last, testing::AllOf(testing::Ge(midway), testing::Lt(midway + 16)));
}

TYPED_TEST(batching, nests_inside_the_tasks_of_its_own_small_pool) {
  for (const std::size_t threads : {1U, 2U}) {
    for (const std::size_t capacity : {0U, 1U, 100U}) {
      thread_pool pool({.max_threads = threads, .queue_capacity = capacity});
      int count = 0;
      const auto outer =
          pool.submit([&] { read_doubles(map(pool, TypeParam::numbers(5000), twice), count); });
      ASSERT_TRUE(outer.wait_for(timeout));
      EXPECT_EQ(count, 5000);
    }
  }
}

TYPED_TEST(batching, keeps_an_element_for_as_long_as_its_result) {
  thread_pool pool(2);
  int count = 0;
  for (const int* each : map(pool, TypeParam::numbers(5000), [](const int& n) { return &n; })) {
    ASSERT_EQ(*each, count++);
  }
}

TYPED_TEST(batching, holds_few_large_results_even_after_many_small_ones) {
  thread_pool pool(2);
  std::atomic<int> large = 0;
  const auto text = [&](int number) {
    std::string result;
    if (number >= midway) {
      result.reserve(1'000'000);
      ++large;
    }
    return result;
  };
  for (const std::string& each : map(pool, TypeParam::numbers(midway + 500), text)) {
    if (each.capacity() >= 1'000'000) {
      ASSERT_LE(large--, 64);
    }
  }
}

TEST(batched_input, is_read_no_further_than_a_chosen_window) {
  thread_pool pool(2);
  int reads = 0;
  int consumed = 0;
  for (const int result : map(pool, counted(reads), twice, {.window = 100})) {
    ASSERT_LE(reads - consumed, 100);
    ASSERT_EQ(result, 2 * consumed);
    if (++consumed == many) {
      break;
    }
  }
}

TEST(batched_input, of_large_elements_is_read_only_a_little_ahead) {
  thread_pool pool(2);
  int reads = 0;
  int consumed = 0;
  auto texts = counted(reads) | std::views::transform([](int) {
                 std::string text;
                 text.reserve(1'000'000);
                 return text;
               });
  for (const bool empty : map(pool, texts, [](const std::string& text) { return text.empty(); })) {
    ASSERT_TRUE(empty);
    ASSERT_LE(reads - consumed, 8);
    if (++consumed == 1000) {
      break;
    }
  }
}

TEST(batched_input, that_blocks_holds_back_no_call_on_what_it_gave) {
  thread_pool pool(2);
  std::atomic<int> calls = 0;
  auto bursts = std::views::iota(0, many) | std::views::transform([&](int number) {
                  if (number % 5003 == 0) {
                    EXPECT_TRUE(eventually([&] { return calls == number; }));
                  }
                  return number;
                });
  for_each(pool, bursts, [&](int number) {
    if (number % 5003 > 4990) {
      compute_for(500us);
    }
    ++calls;
  });
}

TEST(batched_input, that_blocks_holds_back_no_call_when_results_turn_large) {
  thread_pool pool(2);
  std::atomic<int> calls = 0;
  const auto read = [&](int number) {
    EXPECT_TRUE(number < many || eventually([&] { return calls == many; }));
    return number;
  };
  const auto growing = [&](int number) {
    ++calls;
    return std::string(number < many - 40 ? 0 : 600'000, 'x');
  };
  auto results = map(pool, std::views::iota(0, many + 1) | std::views::transform(read), growing);
  EXPECT_EQ(std::ranges::distance(results), many + 1);
}

TEST(batched_input, throws_after_all_the_results_before_its_exception) {
  thread_pool pool(2);
  auto broken = std::views::iota(0) | std::views::transform([](int number) {
                  return number < midway ? number : throw std::runtime_error("unreadable");
                });
  int count = 0;
  EXPECT_THROW(read_doubles(map(pool, broken, twice), count), std::runtime_error);
  EXPECT_EQ(count, midway);
}

TEST(batched_input, with_side_effects_is_read_once_and_on_the_readers_thread) {
  thread_pool pool(2);
  std::vector<int> numbers(many);
  int reads = 0;
  const auto reader = std::this_thread::get_id();
  const auto note = [&](int& number) -> int& {
    reads += std::this_thread::get_id() == reader ? 1 : many;
    return number;
  };
  for_each(pool, numbers | std::views::transform(note), [](int& number) { ++number; });
  EXPECT_EQ(reads, many);
  EXPECT_EQ(std::ranges::count(numbers, 1), many);
}

TEST(batched_input, may_be_any_container) {
  thread_pool pool(2);
  const auto increment = [](int& number) { ++number; };
  std::deque<int> deque(many);
  for_each(pool, deque | std::views::reverse | std::views::drop(1), increment);
  EXPECT_EQ(std::ranges::count(deque, 1), many - 1);
  EXPECT_EQ(deque.back(), 0);

  std::list<int> list(many);
  for_each(pool, list, increment);
  EXPECT_EQ(std::ranges::count(list, 1), many);

  std::vector<bool> bits(many);
  bits[midway] = true;
  EXPECT_EQ(collect(map(pool, bits, [](bool bit) { return bit; })), bits);
}

TEST(batched_input, and_results_may_be_move_only_and_have_no_default) {
  struct box {
    explicit box(int number) : held(std::make_unique<int>(number)) {}
    std::unique_ptr<int> held;
  };
  thread_pool pool(2);
  auto boxes = map(pool, std::views::iota(0, many), [](int number) { return box(number); });
  int count = 0;
  read_doubles(map(pool, std::move(boxes), [](box each) { return 2 * *each.held; }), count);
  EXPECT_EQ(count, many);
}

TEST(batching, under_a_rate_every_element_is_a_start_even_on_the_readers_stack) {
  constexpr int elements = 500;
  for (const std::size_t capacity : {0U, 100U}) {
    const auto start = std::chrono::steady_clock::now();
    thread_pool pool({.max_threads = 1, .queue_capacity = capacity, .rate = {.starts = 10'000}});
    auto reader = pool.submit([&] { for_each(pool, std::views::iota(0, elements), twice); });
    ASSERT_TRUE(reader.wait_for(timeout));
    EXPECT_GE(std::chrono::steady_clock::now() - start, elements * std::chrono::microseconds(100));
  }
}

}  // namespace
}  // namespace millrace::test
