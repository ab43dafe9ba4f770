#include <chrono>
#include <cstddef>
#include <future>
#include <ranges>
#include <string>

#include <gtest/gtest.h>

#include <millrace/detail/map/batch.hpp>
#include <millrace/detail/map/batch_runner.hpp>
#include <millrace/detail/map/handover.hpp>
#include <millrace/detail/map/stream_control.hpp>

#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

TEST(a_handover, takes_no_remainder_during_a_read_and_begins_no_read_before_one_is_taken_back) {
  detail::handover remainders;
  ASSERT_TRUE(remainders.try_begin_reading());
  EXPECT_FALSE(remainders.try_give_back());
  remainders.end_reading();

  ASSERT_TRUE(remainders.try_give_back());
  EXPECT_FALSE(remainders.try_begin_reading());
  remainders.take_back();
  EXPECT_TRUE(remainders.try_begin_reading());
}

TEST(a_handover, lets_a_batch_wait_for_the_end_of_a_read_and_begins_no_other) {
  detail::handover remainders;
  ASSERT_TRUE(remainders.try_begin_reading());
  auto given =
      std::async(std::launch::async, [&] { return remainders.try_give_back_for(2 * timeout); });
  EXPECT_TRUE(eventually([&] { return remainders.any(); }));
  remainders.end_reading();
  EXPECT_FALSE(remainders.try_begin_reading());
  ASSERT_EQ(given.wait_for(timeout), std::future_status::ready);
  EXPECT_TRUE(given.get());
}

TEST(a_handover, waits_no_more_for_an_input_that_has_blocked) {
  detail::handover remainders;
  ASSERT_TRUE(remainders.try_begin_reading());
  EXPECT_FALSE(remainders.try_give_back_for(1ms));
  EXPECT_FALSE(remainders.any());

  const auto start = std::chrono::steady_clock::now();
  EXPECT_FALSE(remainders.try_give_back_for(timeout));
  EXPECT_LT(std::chrono::steady_clock::now() - start, timeout);

  remainders.end_reading();
  EXPECT_TRUE(remainders.try_give_back_for(timeout));
}

TEST(a_batch, with_large_results_waits_for_a_read_before_its_second_call) {
  using numbers = std::ranges::iota_view<int, int>;
  constexpr std::size_t size = 20;
  detail::stream_control control(detail::on_failure::stop_later_calls);
  detail::batch<numbers, std::string> work(0, size, size);
  work.position = std::ranges::begin(numbers(0, size));
  const auto start = std::chrono::steady_clock::now();
  auto second_call = start;
  const auto large = [&](int number) {
    if (number == 1) {
      second_call = std::chrono::steady_clock::now();
    }
    return std::string(600'000, 'x');
  };
  using runner = detail::batch_runner<numbers, decltype(large), std::string>;

  ASSERT_TRUE(control.remainders().try_begin_reading());
  runner(large, control, work).run(size);
  EXPECT_GE(second_call - start, runner::longest_read);
  EXPECT_EQ(work.done, size);
}

}  // namespace
}  // namespace millrace::test
