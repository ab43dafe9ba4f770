#include "pool/task_runner.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

#include <gtest/gtest.h>

namespace millrace::detail {
namespace {

auto logs(std::string& log, const char* event) {
  return [&log, event](auto&&...) { log += event; };
}

class runner_with_hooks : public testing::Test {
 protected:
  bool run(task work) {
    entry held{std::move(work)};
    return runner.run({held, nullptr});
  }

  std::string log;
  const pool_options options{.max_queue_wait = std::chrono::seconds(5),
                             .hooks = {.before_task = logs(log, "<"),
                                       .after_task = logs(log, ">"),
                                       .on_discard = logs(log, "discard"),
                                       .on_error = logs(log, "error")}};
  task_runner runner{options};
};

TEST_F(runner_with_hooks, brackets_a_task_that_throws_and_reports_it) {
  EXPECT_FALSE(run([] { throw std::runtime_error("bad"); }));
  EXPECT_TRUE(run([this] { log += "ok"; }));
  EXPECT_EQ(log, "<error><ok>");
}

TEST_F(runner_with_hooks, a_nested_task_shares_the_hooks_of_its_own_runner_only) {
  run([this] {
    run([this] { log += "own"; });
    entry other{[this] { log += "other"; }};
    task_runner(options).run({other, nullptr});
  });
  EXPECT_EQ(log, "<own<other>>");
}

TEST_F(runner_with_hooks, a_cancellation_is_not_reported_as_a_discard) {
  for (const discard_reason reason : {discard_reason::cancelled, discard_reason::dropped}) {
    entry unrun{[] { ADD_FAILURE(); }};
    runner.discard({unrun, nullptr}, reason);
    EXPECT_FALSE(unrun.work);
  }
  EXPECT_EQ(log, "discard");
}

TEST_F(runner_with_hooks, a_task_expires_counting_from_its_acceptance) {
  const task_metadata metadata = runner.describe(0, 7);
  EXPECT_EQ(metadata.weight, 7);
  EXPECT_EQ(runner.expiry_of(metadata), metadata.accepted + std::chrono::seconds(5));
  EXPECT_EQ(runner.expiry_of({}), port::never);
}

}  // namespace
}  // namespace millrace::detail
