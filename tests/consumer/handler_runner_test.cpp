#include "consumer/handler_runner.hpp"

#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include "consumer/held_messages.hpp"

namespace millrace::test {
namespace {

using detail::consuming::handler_runner;
using detail::consuming::plain_handler;

class a_handler_runner : public testing::Test {
 protected:
  std::exception_ptr run(plain_handler handle) {
    return handler_runner(std::move(handle)).run(held);
  }

  held_message held{.content = {.body = std::string(1000, 'x')}, .result = {.receipt = 7}};
};

TEST_F(a_handler_runner, acknowledges_a_return_and_frees_the_body) {
  EXPECT_FALSE(run([](const message&) {}));
  EXPECT_EQ(held.result.outcome, verdict::acknowledge);
  EXPECT_LT(held.content.body.capacity(), 1000);
}

TEST_F(a_handler_runner, asks_for_a_retry_after_an_exception_and_keeps_the_body) {
  EXPECT_FALSE(run([](const message&) { throw std::range_error("later"); }));
  EXPECT_EQ(held.result.outcome, verdict::retry);
  EXPECT_EQ(held.result.reason, "later");
  EXPECT_EQ(held.content.body.size(), 1000);
}

TEST_F(a_handler_runner, makes_a_dead_letter_when_the_handler_gives_up) {
  EXPECT_FALSE(run([](const message&) { throw give_up("never"); }));
  EXPECT_EQ(held.result.outcome, verdict::dead_letter);
  EXPECT_EQ(held.result.reason, "never");
}

TEST_F(a_handler_runner, gives_back_the_message_of_a_broken_worker_and_returns_the_cause) {
  const std::exception_ptr cause = run([](const message&) { throw worker_broken("no disk"); });
  EXPECT_EQ(held.result.outcome, verdict::give_back);
  ASSERT_TRUE(cause);
  EXPECT_THROW(std::rethrow_exception(cause), worker_broken);
}

TEST_F(a_handler_runner, ignores_the_verdict_of_an_interrupted_handler) {
  const handler_runner runner(consumer::handler([](const message&, std::stop_token stop) {
    EXPECT_TRUE(stop.stop_requested());
    throw give_up("cut short");
  }));
  EXPECT_TRUE(runner.takes_token());
  held.stop = std::stop_source();
  held.stop.request_stop();
  EXPECT_FALSE(runner.run(held));
  EXPECT_EQ(held.result.outcome, verdict::give_back);
  EXPECT_EQ(held.result.reason, "");
  EXPECT_EQ(held.result.receipt, 7);
}

TEST_F(a_handler_runner, keeps_the_verdict_of_a_handler_that_takes_no_token) {
  const handler_runner runner(plain_handler([](const message&) { throw give_up("never"); }));
  EXPECT_FALSE(runner.takes_token());
  held.stop.request_stop();
  EXPECT_FALSE(runner.run(held));
  EXPECT_EQ(held.result.outcome, verdict::dead_letter);
}

TEST_F(a_handler_runner, defers_for_the_time_asked_within_its_limits_and_keeps_the_body) {
  using namespace std::chrono_literals;
  const std::pair<interval, interval> cases[] = {{0s, 1ms}, {30s, 30s}, {interval::forever(), 24h}};
  for (const auto& each : cases) {
    EXPECT_FALSE(run([&](const message&) { throw retry_after(each.first, "429"); }));
    EXPECT_EQ(held.result.outcome, verdict::give_back);
    EXPECT_EQ(held.result.delay, each.second);
    EXPECT_EQ(held.result.reason, "429");
    EXPECT_EQ(held.content.body.size(), 1000);
  }
}

}  // namespace
}  // namespace millrace::test
