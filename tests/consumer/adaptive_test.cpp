// A consumer's part in the size of its pool and in the diagnosis. Handlers that sleep here are the
// workload, not a way of waiting.

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

#include <gtest/gtest.h>

#include <millrace/adaptive_threads.hpp>
#include <millrace/diagnosis.hpp>
#include <millrace/memory_queue.hpp>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "simulator/downstream.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class an_adaptive_consumer_timing : public testing::Test {
 protected:
  consumer_stats drain(const std::function<void(const message&)>& handle, unsigned max_attempts) {
    thread_pool pool({.core_threads = 1, .max_threads = 32, .queue_capacity = 0});
    const load_monitor monitor(pool);
    const adaptive_threads sizer(pool);
    const consumer_stats totals =
        consumer(pool, *jobs, handle,
                 {.max_attempts = max_attempts, .backoff = 50ms, .until_empty = true})
            .run();
    found = monitor.diagnose();
    return totals;
  }

  const std::unique_ptr<queue> jobs = open_memory_queue();
  diagnosis found;
};

TEST_F(an_adaptive_consumer_timing, makes_no_dead_letter_by_probing_a_service_that_refuses) {
  push_numbered(*jobs, "job", 600);
  downstream api(4, {.mean_seconds = 0.02, .when_full = service::overload::refuses});
  const consumer_stats totals = drain([&](const message&) { api.call(); }, 1);
  EXPECT_EQ(totals.done, 600U);
  EXPECT_EQ(totals.dead, 0U);
  EXPECT_GT(totals.deferred, 0U);
  EXPECT_LT(totals.deferred, 150U);
  EXPECT_EQ(found.limit, bottleneck::downstream) << found.sentence;
}

TEST_F(an_adaptive_consumer_timing, runs_a_lone_bad_message_no_more_often_than_asked) {
  jobs->push("bad");
  const consumer_stats totals = drain([](const message&) { throw std::runtime_error("no"); }, 2);
  EXPECT_EQ(totals.retried, 1U);
  EXPECT_EQ(totals.dead, 1U);
  EXPECT_EQ(totals.deferred, 0U);
}

TEST_F(an_adaptive_consumer_timing, makes_dead_letters_of_bad_messages_among_good_ones) {
  push_numbered(*jobs, "job", 300);
  const consumer_stats totals = drain(
      [](const message& job) {
        std::this_thread::sleep_for(10ms);
        if (job.body.ends_with('7')) {
          throw std::runtime_error("no");
        }
      },
      1);
  EXPECT_EQ(totals.done, 270U);
  EXPECT_EQ(totals.dead, 30U);
}

TEST(a_consumers_diagnosis_timing, blames_a_slow_queue_while_messages_wait) {
  memory_queue jobs;
  push_numbered(jobs, "job", 2000);
  jobs.with(
      [](auto& now) { now.on_loan = [](auto&, auto&) { std::this_thread::sleep_for(3ms); }; });
  running_consumer a(jobs, {.max_threads = 4, .queue_capacity = 0},
                     [](const message&) { std::this_thread::sleep_for(1ms); });
  const load_monitor monitor(a.pool);
  diagnosis found;
  EXPECT_TRUE(eventually([&] {
    found = monitor.diagnose();
    EXPECT_NE(found.limit, bottleneck::producer) << found.sentence;
    return found.limit == bottleneck::queue;
  })) << found.sentence;
}

}  // namespace
}  // namespace millrace::test
