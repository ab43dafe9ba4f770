#include <chrono>
#include <string>
#include <vector>

#include <millrace/memory_queue.hpp>

#include "queues/contract/control_contract.hpp"
#include "queues/contract/loans.hpp"

namespace millrace::test {
namespace {

queue_site fresh_memory() {
  return {.address = "memory", .opener = [](std::string_view, const queue_options& options) {
            return open_memory_queue(options);
          }};
}

INSTANTIATE_TEST_SUITE_P(memory, queue_contract, testing::Values(queue_kind{fresh_memory}));
INSTANTIATE_TEST_SUITE_P(memory, control_contract, testing::Values(queue_kind{fresh_memory}));

TEST(a_memory_queue, numbers_its_messages_from_1_and_shares_none_with_another) {
  const auto first = open_memory_queue();
  const auto second = open_memory_queue();
  first->push("a");
  first->push("b");
  second->push("c");
  EXPECT_EQ(first->admin().show("2").content.body, "b");
  EXPECT_EQ(second->admin().show("1").content.body, "c");
}

TEST(a_memory_queue, cannot_be_opened_as_one_that_exists) {
  EXPECT_THROW(static_cast<void>(open_memory_queue({.create = false})), queue_error);
}

TEST(a_memory_queue, wakes_a_subscription_whenever_there_may_be_work_for_it) {
  const auto jobs = open_memory_queue();
  int wakes = 0;
  const auto woken = [&] { return std::exchange(wakes, 0) > 0; };
  auto idle = jobs->subscribe(1, [&] { ++wakes; });
  borrower busy(*jobs);

  jobs->push(message{.body = "1", .key = "k"});
  jobs->push(message{.body = "2", .key = "k"});
  EXPECT_TRUE(woken()) << "a push";
  ASSERT_TRUE(busy.gets({"1"}));
  EXPECT_FALSE(woken());
  busy.settle("1", verdict::dead_letter);
  EXPECT_TRUE(woken()) << "a key that is free";
  jobs->retry_dead();
  EXPECT_TRUE(woken()) << "a dead letter that is retried";
  jobs->admin().resume();
  EXPECT_TRUE(woken()) << "an operator";
  ASSERT_TRUE(busy.gets({"1"}));
  busy.vanish();
  EXPECT_TRUE(woken()) << "a worker that vanished";

  idle.reset();
  jobs->push("3");
  EXPECT_FALSE(woken());
}

TEST(a_memory_queue, logs_what_it_recovers_from_a_vanished_worker) {
  std::vector<std::string> lines;
  const auto jobs = open_memory_queue({.log = [&](auto line) { lines.emplace_back(line); }});
  jobs->push("job");
  take_and_vanish(*jobs);
  EXPECT_THAT(lines, testing::ElementsAre("recovered 1 message from a worker that died"));
}

// A step that took time in proportion to the backlog would keep this from ending.
TEST(a_memory_queue, serves_other_messages_beside_a_large_backlog_that_cannot_run) {
  constexpr std::uint64_t backlog = 30'000;
  const auto jobs = open_memory_queue();
  borrower worker(*jobs);
  jobs->push_all(std::vector(backlog, message{.body = "behind", .key = "k"}));
  jobs->push_all(std::vector(backlog, message{.delay = std::chrono::hours(1)}));
  ASSERT_TRUE(worker.gets({"behind"}));
  for (std::uint64_t i = 0; i < backlog; ++i) {
    jobs->push(message{.body = "other", .key = "j"});
    ASSERT_EQ(worker.take().size(), 1);
    worker.finish("other");
    ASSERT_EQ(jobs->admin().status().counts.ready, backlog - 1);
  }
}

}  // namespace
}  // namespace millrace::test
