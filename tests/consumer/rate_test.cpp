// A consumer under its pool's rate, and under the turns of a rate that workers share.

#include <chrono>
#include <string>

#include <gmock/gmock.h>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

class a_consumer_with_a_rate : public testing::Test {
 protected:
  static constexpr rate_limit hourly{.starts = 1, .per = 1h};

  static pool_options at(const rate_limit& rate, std::size_t threads = 8) {
    return {.max_threads = threads, .queue_capacity = 100, .rate = rate};
  }

  memory_queue jobs;
  journal seen;
};

TEST_F(a_consumer_with_a_rate, holds_nothing_that_it_cannot_start_soon_and_stops_at_once) {
  push_numbered(jobs, "job", 20);
  running_consumer a(jobs, at(hourly), seen.recorder());
  EXPECT_TRUE(seen.reaches(1));
  EXPECT_TRUE(a.holds(0));
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(a.stop().given_back, 0);
  EXPECT_EQ(jobs.snapshot().ready.size(), 19);
  EXPECT_THAT(jobs.snapshot().windows, testing::Each(testing::Le(2)));
}

TEST_F(a_consumer_with_a_rate, ends_on_an_empty_queue_without_waiting_for_its_next_start) {
  jobs.push("job");
  EXPECT_EQ(drain(jobs, seen.recorder(), {}, at(hourly)).done, 1);
}

TEST_F(a_consumer_with_a_rate, takes_nothing_once_other_work_has_used_the_rate) {
  running_consumer a(jobs, at(hourly), seen.recorder());
  a.pool.submit([] {}).get();
  EXPECT_TRUE(jobs.sees_exchanges(2));
  jobs.push("job");
  EXPECT_TRUE(jobs.sees_exchanges(3));
  EXPECT_EQ(jobs.snapshot().most_lent, 0);
}

TEST_F(a_consumer_with_a_rate, runs_as_many_long_jobs_as_its_burst_allows) {
  push_numbered(jobs, "job", 20);
  gate busy;
  running_consumer a(jobs, at({.starts = 1, .per = 1h, .burst = 7}),
                     [&](const message&) { busy.pass(); });
  EXPECT_TRUE(busy.holds(7));
  busy.open();
  EXPECT_EQ(a.stop().done, 7);
  EXPECT_EQ(jobs.snapshot().most_lent, 7);
}

TEST_F(a_consumer_with_a_rate, follows_it_up) {
  push_numbered(jobs, "job", 100);
  running_consumer a(jobs, at(hourly), seen.recorder(), {.until_empty = true});
  EXPECT_TRUE(seen.reaches(1));
  a.pool.resize({.rate = {.starts = 1000}});
  EXPECT_EQ(a.finish().done, 100);
}

TEST_F(a_consumer_with_a_rate, follows_it_down_and_leaves_no_task_in_the_pool) {
  push_numbered(jobs, "job", 50);
  gate busy;
  running_consumer a(jobs, at({}, 1), [&](const message&) { busy.pass(); });
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(a.holds(50));
  a.pool.resize({.rate = hourly});
  EXPECT_TRUE(eventually([&] { return a.worker.stats().given_back == 49; }));
  EXPECT_LE(a.pool.stats().queued, 1);  // The one that the rate has a start for.
  busy.open();
}

class a_turn : public testing::Test {
 protected:
  /// Each loan gets a turn this long after it is made, and has that time as its id.
  void give_turns(std::chrono::nanoseconds after) {
    jobs.with([after](auto& now) {
      now.on_loan = [after](auto&, delivery& loan) {
        const steady_clock::time_point turn = steady_clock::now() + after;
        loan.start_at = turn;
        loan.content.id = std::to_string(turn.time_since_epoch().count());
      };
    });
  }

  auto never_early() {
    return [this](const message& job) {
      EXPECT_GE(steady_clock::now().time_since_epoch().count(), std::stoll(job.id));
      seen.add(job);
    };
  }

  memory_queue jobs;
  journal seen;
};

TEST_F(a_turn, is_never_taken_early_even_by_a_suspect) {
  push_numbered(jobs, "job", 6);
  jobs.add({.content = {.attempt = 9}, .suspect = true});
  give_turns(30ms);
  EXPECT_EQ(drain(jobs, never_early()).done, 7);
}

TEST_F(a_turn, is_waited_for_without_a_thread_and_does_not_hold_up_a_stop) {
  jobs.push("job");
  give_turns(1h);
  running_consumer a(jobs, places(1, 1), never_early());
  EXPECT_TRUE(eventually([&] { return a.pool.stats().delayed == 1; }));
  EXPECT_TRUE(a.pool.submit([] {}).wait_for(timeout));
  EXPECT_EQ(a.stop().given_back, 1);
  EXPECT_EQ(a.pool.stats().queued, 0);
}

TEST_F(a_turn, that_passes_while_the_threads_are_busy_is_given_back) {
  give_turns(0ms);
  gate busy;
  running_consumer a(jobs, places(1, 1), never_early());
  a.pool.post(busy.holder());
  EXPECT_TRUE(busy.holds(1));
  jobs.push("job");
  EXPECT_TRUE(a.holds(1));
  const auto too_late = steady_clock::now() + 21ms;
  EXPECT_TRUE(eventually([&] { return steady_clock::now() > too_late; }));
  busy.open();
  EXPECT_TRUE(seen.reaches(1));
  EXPECT_GE(a.stop().given_back, 1);
  EXPECT_THAT(seen.attempts(), testing::ElementsAre(1));
}

TEST_F(a_turn, that_is_always_missed_is_taken_in_the_end) {
  push_numbered(jobs, "job", 10);
  give_turns(-1s);
  const consumer_stats stats = drain(jobs, never_early());
  EXPECT_EQ(stats.done, 10);
  EXPECT_GE(stats.given_back, 8);
}

TEST_F(a_turn, of_a_suspect_is_not_lost_to_the_rest_of_its_batch) {
  jobs.push("other");
  jobs.add({.content = {.body = "suspect", .attempt = 9}, .suspect = true});
  jobs.with([](auto& now) {
    now.on_loan = [](auto&, delivery& loan) { loan.start_at = steady_clock::now(); };
  });
  EXPECT_EQ(drain(jobs, seen.recorder()).done, 2);
  EXPECT_THAT(seen.bodies(), testing::ElementsAre("suspect", "other"));
}

}  // namespace
}  // namespace millrace::test
