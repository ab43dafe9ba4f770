// What a queue tells a diagnosis. Handlers that sleep here are the workload, not a way of waiting.

#include <thread>

#include <millrace/diagnosis.hpp>

#include "queues/contract/control_contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

testing::AssertionResult is_limited_by(queue& source, bottleneck expected) {
  running_consumer a(source, places(8), [](const message&) { std::this_thread::sleep_for(20ms); });
  const load_monitor monitor(a.pool);
  diagnosis found;
  const bool has_answered = eventually([&] {
    found = monitor.diagnose();
    return found.limit == expected || found.limit == bottleneck::producer;
  });
  return has_answered && found.limit == expected ? testing::AssertionSuccess()
                                                 : testing::AssertionFailure() << found.sentence;
}

TEST_P(control_contract, a_worker_learns_why_there_is_no_message_for_it) {
  EXPECT_EQ(worker->why_short(), shortage::empty);
  push({{.body = "timer", .delay = long_delay}});
  EXPECT_EQ(worker->why_short(), shortage::empty);
  push(std::vector<message>(100, {.body = "later", .delay = long_delay}));
  EXPECT_EQ(worker->why_short(), shortage::time);
  push({{.body = "first", .key = "k"}, {.body = "second", .key = "k"}});
  EXPECT_EQ(worker->why_short(), shortage::none);
  ASSERT_TRUE(worker.gets({"first"}));
  EXPECT_EQ(worker->why_short(), shortage::unknown);
  push(std::vector<message>(100, {.body = "more", .key = "k"}));
  EXPECT_EQ(worker->why_short(), shortage::key);

  push({{.body = "one"}, {.body = "two"}});
  admin.limit({.concurrency = 1});
  EXPECT_EQ(worker->why_short(), shortage::concurrency);
  admin.limit({.rate = {.starts = 1, .per = 1h}, .concurrency = 8});
  ASSERT_TRUE(worker.gets({"one"}));
  EXPECT_EQ(worker->why_short(), shortage::rate);
  admin.pause();
  EXPECT_EQ(worker->why_short(), shortage::paused);
}

TEST_P(control_contract, a_diagnosis_blames_one_key_with_a_backlog) {
  push(std::vector<message>(1000, {.body = "job", .key = "k"}));
  EXPECT_TRUE(is_limited_by(*jobs, bottleneck::key));
}

TEST_P(control_contract, a_diagnosis_blames_a_shared_rate) {
  admin.limit({.rate = {.starts = 30}});
  push(std::vector<message>(1000, {.body = "job"}));
  EXPECT_TRUE(is_limited_by(*jobs, bottleneck::rate));
}

TEST_P(control_contract, a_diagnosis_blames_the_producer_of_an_empty_queue) {
  push({{.body = "job"}});
  EXPECT_TRUE(is_limited_by(*jobs, bottleneck::producer));
}

}  // namespace
}  // namespace millrace::test
