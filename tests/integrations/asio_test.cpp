#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
#include <gtest/gtest.h>

#include <millrace/asio.hpp>

#include "support/signals.hpp"

namespace millrace::test {
namespace {

std::string describe(const std::exception_ptr& error) {
  try {
    if (error) {
      std::rethrow_exception(error);
    }
    return "done";
  } catch (const asio::system_error& known) {
    return known.code() == asio::error::operation_aborted ? "aborted" : known.what();
  } catch (const std::exception& other) {
    return other.what();
  }
}

class with_asio : public testing::Test {
 protected:
  /// A cancellable handler that notes how its operation ended.
  auto noting() {
    const auto note = [this](const std::exception_ptr& error, auto&&...) {
      EXPECT_TRUE(context.get_executor().running_in_this_thread());
      outcome = describe(error);
    };
    return asio::bind_cancellation_slot(cancel.slot(), asio::bind_executor(context, note));
  }

  std::string finish() {
    context.run_for(timeout);
    EXPECT_TRUE(context.stopped());
    context.restart();
    return outcome;
  }

  std::string outcome = "pending";
  gate held;
  asio::cancellation_signal cancel;
  asio::io_context context;
  thread_pool pool{{.name = "io", .max_threads = 1, .queue_capacity = 1}};
};

TEST_F(with_asio, work_runs_on_the_pool_and_the_coroutine_goes_on_at_home) {
  const auto body = [&]() -> asio::awaitable<void> {
    const auto where = [] { return std::make_unique<std::thread::id>(std::this_thread::get_id()); };
    const auto worker = co_await async_submit(pool, where, asio::use_awaitable);
    EXPECT_NE(*worker, std::this_thread::get_id());
    EXPECT_TRUE(context.get_executor().running_in_this_thread());

    permit place = co_await async_reserve(pool, asio::use_awaitable);
    future<void> failing = std::move(place).submit([] { throw std::runtime_error("bad"); });
    co_await async_get(std::move(failing), asio::use_awaitable);
  };
  asio::co_spawn(context, body, noting());
  EXPECT_EQ(finish(), "bad");
}

TEST_F(with_asio, takes_other_tokens_and_move_only_work) {
  auto result =
      async_submit(pool, [box = std::make_unique<int>(7)] { return *box; }, asio::use_future);
  ASSERT_EQ(result.wait_for(timeout), std::future_status::ready);
  EXPECT_EQ(result.get(), 7);
}

TEST_F(with_asio, a_full_pool_suspends_the_caller_and_leaves_the_io_thread_free) {
  const permit first = pool.reserve();
  std::optional second = pool.reserve();
  async_submit(pool, [] {}, noting());
  bool other_work_ran = false;
  asio::post(context, [&] { other_work_ran = true; });
  context.poll();
  EXPECT_TRUE(other_work_ran);
  EXPECT_FALSE(context.stopped());
  EXPECT_EQ(outcome, "pending");
  second.reset();
  EXPECT_EQ(finish(), "done");
}

TEST_F(with_asio, cancelling_leaves_the_line_for_a_place) {
  const permit places[] = {pool.reserve(), pool.reserve()};
  async_submit(pool, [] { ADD_FAILURE(); }, noting());
  EXPECT_EQ(pool.stats().blocked, 1U);
  cancel.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(finish(), "aborted");
  EXPECT_EQ(pool.stats().blocked, 0U);
}

TEST_F(with_asio, cancelling_after_the_place_was_given_frees_it) {
  async_submit(pool, [] { ADD_FAILURE(); }, noting());
  EXPECT_EQ(pool.stats().reserved, 1U);
  cancel.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(finish(), "aborted");
  EXPECT_EQ(pool.stats().reserved, 0U);
}

TEST_F(with_asio, cancelling_withdraws_a_queued_task) {
  pool.post(held.holder());
  async_submit(pool, [] { ADD_FAILURE(); }, noting());
  context.poll();
  cancel.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(finish(), "aborted");
  EXPECT_EQ(pool.stats().cancelled, 1U);
  held.open();
}

TEST_F(with_asio, cancelling_asks_a_running_task_to_stop_and_waits_for_it) {
  const auto work = [&](const std::stop_token& stop) {
    held.pass();
    throw std::runtime_error(stop.stop_requested() ? "saw the stop" : "missed it");
  };
  async_submit(pool, work, noting());
  context.poll();
  ASSERT_TRUE(held.holds(1));
  cancel.emit(asio::cancellation_type::terminal);
  context.poll();
  EXPECT_EQ(outcome, "pending");
  held.open();
  EXPECT_EQ(finish(), "saw the stop");
  cancel.emit(asio::cancellation_type::terminal);  // Too late, and harmless.
}

TEST_F(with_asio, a_refusal_reaches_the_handler_but_never_inside_the_call) {
  pool.shutdown();
  async_submit(pool, [] { return 1; }, noting());
  EXPECT_EQ(outcome, "pending");
  EXPECT_EQ(finish(), "millrace: pool 'io' has been shut down");
}

TEST_F(with_asio, a_weight_counts_against_the_byte_budget) {
  pool.resize({.byte_budget = 10});
  async_submit(pool, [] {}, {.weight = 11}, noting());
  EXPECT_NE(finish().find("byte_budget"), std::string::npos);
}

TEST_F(with_asio, work_waits_for_its_key_and_a_cancellation_ends_its_delay) {
  pool.resize({.per_key = {.places = 1}});
  pool.post(held.holder(), {.key = std::string(100, 'k')});
  async_submit(pool, [] {}, {.key = std::string(100, 'k')}, noting());
  EXPECT_EQ(pool.stats().blocked, 1U);
  held.open();
  EXPECT_EQ(finish(), "done");

  async_submit(pool, [] { ADD_FAILURE(); }, {.delay = std::chrono::hours(1)}, noting());
  context.poll();
  EXPECT_EQ(pool.stats().delayed, 1U);
  cancel.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(finish(), "aborted");
}

}  // namespace
}  // namespace millrace::test
