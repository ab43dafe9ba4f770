// What a consumer does when its handler throws retry_after.

#include <atomic>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/adaptive_threads.hpp>
#include <millrace/diagnosis.hpp>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class a_busy_downstream : public testing::Test {
 protected:
  a_busy_downstream() {
    jobs.with([](auto& now) { now.defers = true; });
  }

  auto refuses(interval delay) {
    return [this, delay](const message& job) {
      seen.add(job);
      throw retry_after(delay, "429");
    };
  }

  memory_queue jobs;
  journal seen;
};

TEST_F(a_busy_downstream, costs_no_attempt_up_to_the_limit_and_is_reported) {
  jobs.push("job");
  std::vector<std::string> told;
  const auto record = [&](const message& job, const settlement& end) {
    told.push_back(job.body + ": " + end.reason);
  };
  const consumer_stats stats =
      drain(jobs, refuses(2ms), {.max_attempts = 2, .on_failure = record, .max_deferrals = 2});
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 1, 1, 2));
  EXPECT_THAT((std::vector{stats.deferred, stats.given_back, stats.retried, stats.dead}),
              ElementsAre(2, 0, 1, 1));
  const auto at_the_limit = "job: still busy at the limit of 2 deferrals: 429";
  EXPECT_THAT(told, ElementsAre("job: 429", "job: 429", at_the_limit, at_the_limit));
  EXPECT_EQ(jobs.snapshot().settled.at(0).delay, interval(2ms));
}

TEST_F(a_busy_downstream, gets_nothing_for_the_whole_delay_if_the_queue_cannot_defer) {
  jobs.with([](auto& now) { now.defers = false; });
  push_numbered(jobs, "job", 10);
  running_consumer a(jobs, places(1, 5), refuses(1h));
  EXPECT_TRUE(seen.reaches(1));
  EXPECT_TRUE(a.holds(0));
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(seen.messages().size(), 1);
  EXPECT_EQ(a.stop().deferred, 1);
  EXPECT_EQ(jobs.snapshot().ready.size(), 10);
}

TEST_F(a_busy_downstream, is_asked_less_and_less_often) {
  push_numbered(jobs, "job", 100);
  const auto began = std::chrono::steady_clock::now();
  const running_consumer a(jobs, places(1, 7), refuses(1h));
  EXPECT_TRUE(seen.reaches(5));
  EXPECT_GE(std::chrono::steady_clock::now() - began, 10ms + 20ms + 40ms + 80ms);
}

TEST_F(a_busy_downstream, is_probed_with_one_message_and_then_gets_every_thread_again) {
  jobs.push("first");
  gate probe;
  gate last;
  std::atomic<int> calls = 0;
  const auto handle = [&](const message&) {
    const int call = ++calls;
    if (call == 1) {
      throw retry_after(1h);
    }
    if (call == 2 || call > 20) {
      (call == 2 ? probe : last).pass();
    }
  };
  running_consumer a(jobs, places(8), handle, {.until_empty = true});
  EXPECT_TRUE(probe.holds(1));
  push_numbered(jobs, "job", 40);
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(jobs.snapshot().most_lent, 1);
  probe.open();
  EXPECT_TRUE(last.holds(8));
  last.open();
  EXPECT_EQ(a.finish().done, 41);
}

TEST_F(a_busy_downstream, is_what_the_diagnosis_blames) {
  push_numbered(jobs, "job", 100);
  running_consumer a(jobs, places(2), refuses(2ms), {.max_deferrals = 1'000'000});
  const load_monitor monitor(a.pool);
  EXPECT_TRUE(seen.reaches(seen.messages().size() + 30));
  const diagnosis found = monitor.diagnose();
  EXPECT_EQ(found.limit, bottleneck::downstream) << found.sentence;
}

TEST_F(a_busy_downstream, shrinks_an_adaptive_pool) {
  push_numbered(jobs, "job", 20'000);
  std::atomic<bool> is_busy = false;
  const auto handle = [&](const message&) {
    std::this_thread::sleep_for(2ms);  // The workload, on which the pool grows.
    if (is_busy) {
      throw retry_after(5ms);
    }
  };
  running_consumer a(jobs, {.core_threads = 1, .max_threads = 16, .queue_capacity = 16}, handle,
                     {.max_deferrals = 1'000'000});
  const adaptive_threads sizer(a.pool);
  EXPECT_TRUE(eventually([&] { return a.pool.stats().max_threads >= 4; }));
  is_busy = true;
  EXPECT_TRUE(eventually([&] { return a.pool.stats().max_threads == 1; }));
}

}  // namespace
}  // namespace millrace::test
