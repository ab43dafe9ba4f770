// The pause, and the limits that all workers share.

#include <algorithm>

#include "queues/contract/control_contract.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;

bool has_a_recall(const operator_notice& notice) {
  return notice.recall;
}

/// The start times of `count` messages, in order, which two workers take turns to ask for.
std::vector<steady_clock::time_point> start_times(borrower& a, borrower& b, std::size_t count) {
  std::vector<steady_clock::time_point> times;
  EXPECT_TRUE(eventually([&] {
    for (borrower* each : {&a, &b}) {
      for (const std::string& body : each->take(std::min<std::size_t>(2, count - times.size()))) {
        times.push_back((*each)[body].start_at.value());
      }
    }
    return times.size() == count;
  }));
  std::ranges::sort(times);
  return times;
}

TEST_P(control_contract, a_pause_lets_nothing_start_while_pushes_and_settlements_go_on) {
  push({{.body = "running", .key = "k"}, {.body = "next", .key = "k"}});
  ASSERT_TRUE(worker.gets({"running"}));
  admin.pause();
  EXPECT_TRUE(admin.status().paused);
  worker.await_notice(has_a_recall);
  push({{.body = "new"}});
  worker.finish("running");
  EXPECT_TRUE(worker.gets_nothing());
  EXPECT_TRUE(borrower(*jobs).gets_nothing());
  EXPECT_EQ(jobs->counts(), counts(2, 0, 0, 0));
  EXPECT_FALSE(worker->drained());

  admin.resume();
  EXPECT_FALSE(admin.status().paused);
  EXPECT_TRUE(worker.gets({"next", "new"}));
}

TEST_P(control_contract, pauses_do_not_nest_and_a_resume_without_one_is_no_error) {
  admin.resume();
  admin.pause();
  admin.pause();
  admin.resume();
  push({{.body = "job"}});
  EXPECT_TRUE(worker.gets({"job"}));
}

TEST_P(control_contract, a_pause_and_the_limits_are_set_apart_from_each_other) {
  admin.limit({.concurrency = 1});
  admin.pause();
  admin.limit({.concurrency = 2});
  EXPECT_TRUE(admin.status().paused);
  admin.resume();
  EXPECT_EQ(admin.status().limits.concurrency, 2U);
}

TEST_P(control_contract, a_worker_hears_nothing_while_no_operator_acts) {
  push({{.body = "job", .key = "k"}});
  ASSERT_TRUE(worker.gets({"job"}));
  worker.finish("job");
  EXPECT_FALSE(worker.heard().recall || worker.heard().limited);
  EXPECT_THAT(worker.heard().cancelled, testing::IsEmpty());
}

TEST_P(control_contract, every_worker_hears_once_of_a_change_and_is_limited_until_it_is_lifted) {
  borrower other(*jobs);
  ASSERT_TRUE(worker.gets_nothing() && other.gets_nothing());
  const auto expect_notice = [&](const queue_limits& change, bool limited) {
    admin.limit(change);
    for (borrower* each : {&worker, &other}) {
      EXPECT_EQ(each->await_notice(has_a_recall).limited, limited);
      EXPECT_TRUE(each->gets_nothing());
      EXPECT_FALSE(each->heard().recall);
      EXPECT_EQ(each->heard().limited, limited);
    }
  };
  expect_notice({.concurrency = 3}, true);
  expect_notice({.concurrency = unbounded}, false);
  expect_notice({.rate = {.starts = 5}}, true);
  expect_notice({.rate = {.starts = unbounded}}, false);
}

TEST_P(control_contract, a_new_worker_knows_of_a_limit_from_its_first_delivery) {
  admin.limit({.concurrency = 1});
  push({{.body = "1"}, {.body = "2"}});
  borrower late(*jobs);
  EXPECT_TRUE(late.gets({"1"}));
  EXPECT_TRUE(late.heard().limited);
}

TEST_P(control_contract, a_concurrency_limit_counts_what_all_workers_hold) {
  admin.limit({.concurrency = 3});
  worker.await_notice([](const operator_notice& notice) { return notice.limited; });
  borrower other(*jobs);
  push_numbered(*jobs, "job", 8);
  EXPECT_THAT(worker.take(2), ElementsAre("job 0", "job 1"));
  ASSERT_TRUE(other.gets({"job 2"}));
  EXPECT_TRUE(worker.gets_nothing());

  worker.finish("job 0");
  ASSERT_TRUE(other.gets({"job 3"}));
  other.settle("job 2", verdict::retry, long_delay);
  other.settle("job 3", verdict::dead_letter);
  EXPECT_TRUE(worker.gets({"job 4", "job 5"}));
}

TEST_P(control_contract, a_lower_concurrency_waits_for_what_is_in_flight_and_a_lifted_one_ends) {
  push_numbered(*jobs, "job", 6);
  ASSERT_EQ(worker.take(3).size(), 3);
  admin.limit({.concurrency = 2});
  worker.await_notice(has_a_recall);
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("job 0");
  EXPECT_TRUE(worker.gets_nothing());
  worker.finish("job 1");
  EXPECT_TRUE(worker.gets({"job 3"}));
  admin.limit({.concurrency = unbounded});
  EXPECT_TRUE(worker.gets({"job 4", "job 5"}));
}

TEST_P(control_contract, a_concurrency_limit_is_neither_passed_nor_used_up_by_a_vanished_worker) {
  admin.limit({.concurrency = 2});
  push_numbered(*jobs, "job", 4);
  ASSERT_TRUE(borrower(*jobs).gets({"job 0", "job 1"}));
  borrower heir(*jobs);
  ASSERT_TRUE(heir.gets({"job 0", "job 1"}));
  EXPECT_TRUE(heir.gets_nothing());
}

TEST_P(control_contract, a_cancelled_message_keeps_its_place_under_a_concurrency_limit) {
  admin.limit({.concurrency = 1});
  push({{.body = "1"}, {.body = "2"}});
  borrower late(*jobs);
  ASSERT_TRUE(late.gets({"1"}));
  admin.cancel({id("1")});
  EXPECT_TRUE(late.gets_nothing());
  late.finish("1");
  EXPECT_TRUE(late.gets({"2"}));
}

TEST_P(control_contract, a_shared_rate_spaces_the_starts_of_all_workers) {
  admin.limit({.rate = {.starts = 50}});
  push_numbered(*jobs, "job", 30);
  borrower a(*jobs);
  borrower b(*jobs);
  const auto began = steady_clock::now();
  const auto times = start_times(a, b, 20);
  EXPECT_GE(times.at(0), began);
  EXPECT_LE(times.back(), steady_clock::now() + 1s) << "a start is booked only a little ahead";
  for (std::size_t i = 1; i < times.size(); ++i) {
    EXPECT_GE(times[i] - times[i - 1], 20ms) << "before start " << i;
  }
}

TEST_P(control_contract, a_shared_rate_allows_its_burst_and_holds_through_a_vanished_worker) {
  admin.limit({.rate = {.starts = 1, .per = long_delay, .burst = 3}});
  push_numbered(*jobs, "job", 5);
  borrower first(*jobs);
  ASSERT_TRUE(first.gets({"job 0", "job 1", "job 2"}));
  first.finish("job 0");
  EXPECT_TRUE(first.gets_nothing());
  first.vanish();
  EXPECT_TRUE(borrower(*jobs).gets_nothing());
}

TEST_P(control_contract, a_change_of_rate_grants_no_fresh_burst) {
  admin.limit({.rate = {.starts = 100, .per = 24h, .burst = 100}});
  push_numbered(*jobs, "job", 200);
  EXPECT_EQ(jobs->subscribe(100, [] {})->exchange({}, 100).at(99).start_within, interval(17280ms));
  for (const std::size_t burst : {100U, 50U}) {
    admin.limit({.rate = {.starts = burst / 2, .per = 24h, .burst = burst}});
    EXPECT_TRUE(borrower(*jobs).gets_nothing()) << burst;
  }
}

TEST_P(control_contract, a_slow_rate_that_is_raised_or_lifted_holds_nothing_up) {
  admin.limit({.rate = {.starts = 1, .per = long_delay}});
  push_numbered(*jobs, "job", 2);
  borrower late(*jobs);
  ASSERT_TRUE(late.gets({"job 0"}));
  admin.limit({.rate = {.starts = 100}});
  ASSERT_TRUE(late.gets({"job 1"}));
  late.await_notice(has_a_recall);
  admin.limit({.rate = {.starts = unbounded}});
  late.await_notice([](const operator_notice& notice) { return !notice.limited; });
  push({{.body = "free"}});
  ASSERT_TRUE(late.gets({"free"}));
  EXPECT_FALSE(late["free"].start_at);
}

TEST_P(control_contract, a_limit_that_is_not_named_stays_as_it_was) {
  admin.limit({.rate = {.starts = 50, .per = 1500ms, .burst = 7}});
  admin.limit({.concurrency = 4});
  admin.limit({});
  queue_limits limits = admin.status().limits;
  EXPECT_EQ(limits.rate.starts, 50U);
  EXPECT_EQ(limits.rate.per, interval(1500ms));
  EXPECT_EQ(limits.rate.burst, 7);
  EXPECT_EQ(limits.concurrency, 4U);

  admin.limit({.rate = {.starts = unbounded}});
  limits = admin.status().limits;
  EXPECT_FALSE(limits.rate.starts);
  EXPECT_EQ(limits.concurrency, 4U);
  admin.limit({.concurrency = unbounded});
  EXPECT_FALSE(admin.status().limits.concurrency);
}

TEST_P(control_contract, a_limit_of_zero_or_with_no_period_is_refused_and_changes_nothing) {
  admin.limit({.concurrency = 4});
  for (const queue_limits& invalid :
       std::vector<queue_limits>{{.rate = {.starts = 1}, .concurrency = 0},
                                 {.rate = {.starts = 0}, .concurrency = 1},
                                 {.rate = {.starts = 1, .burst = 0}},
                                 {.rate = {.starts = 1, .per = {}}},
                                 {.rate = {.starts = 1, .per = interval::forever()}}}) {
    EXPECT_THROW(admin.limit(invalid), std::invalid_argument);
  }
  EXPECT_EQ(admin.status().limits.concurrency, 4U);
  EXPECT_FALSE(admin.status().limits.rate.starts);
}

}  // namespace
}  // namespace millrace::test
