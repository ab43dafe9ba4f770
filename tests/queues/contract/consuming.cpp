// A consumer's bounds, its retries and its stop.

#include <chrono>

#include "queues/contract/contract.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/contract/timing.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::Each;
using testing::ElementsAre;
using testing::UnorderedElementsAreArray;

TEST_P(queue_contract, five_places_leave_95_of_100_messages_waiting) {
  push_numbered(*jobs, "job", 100);
  gate busy;
  running_consumer a(*jobs, places(3, 2), [&](const message&) { busy.pass(); },
                     {.until_empty = true});
  EXPECT_TRUE(busy.holds(3));
  EXPECT_TRUE(a.holds(5));
  EXPECT_TRUE(shows({.ready = 95, .in_flight = 5}));
  EXPECT_EQ(a.worker.stats().running, 3);
  busy.open();
  EXPECT_EQ(a.finish().done, 100);
}

TEST_P(queue_contract, a_pool_that_grows_is_filled) {
  push_numbered(*jobs, "job", 20);
  gate busy;
  running_consumer a(*jobs, places(2), [&](const message&) { busy.pass(); }, {.until_empty = true});
  EXPECT_TRUE(busy.holds(2));
  a.pool.resize({.max_threads = 6});
  EXPECT_TRUE(busy.holds(6));
  EXPECT_TRUE(shows({.ready = 14, .in_flight = 6}));
  busy.open();
  EXPECT_EQ(a.finish().done, 20);
}

TEST_P(queue_contract, a_pool_that_shrinks_comes_to_hold_less) {
  push_numbered(*jobs, "first", 4);
  gate first;
  gate later;
  const auto handle = [&](const message& next) {
    (next.body.starts_with("first") ? first : later).pass();
    if (next.body == "first 0" && next.attempt == 1) {
      throw std::runtime_error("once more");
    }
  };
  running_consumer a(*jobs, places(4), handle, {.backoff = 100ms});
  EXPECT_TRUE(first.holds(4));
  a.pool.resize({.core_threads = 1, .max_threads = 1});
  first.open();
  // By the time of the retry the consumer has noticed. A broker's window shrinks only between
  // loans.
  EXPECT_TRUE(eventually([&] { return a.worker.stats().done == 4; }));
  push_numbered(*jobs, "later", 10);
  EXPECT_TRUE(later.holds(1));
  EXPECT_TRUE(shows({.ready = 9, .in_flight = 1}));
  later.open();
}

TEST_P(queue_contract, a_failure_is_retried_after_growing_delays_then_kept_with_its_reason) {
  jobs->push("job");
  journal seen;
  std::vector<steady_clock::time_point> starts;
  const auto fail = [&](const message& next) {
    starts.push_back(steady_clock::now());
    seen.add(next);
    throw std::runtime_error("failure " + std::to_string(next.attempt));
  };
  const consumer_stats stats = drain(*jobs, fail, {.max_attempts = 3, .backoff = 100ms}, places(1));

  ASSERT_THAT(seen.attempts(), ElementsAre(1, 2, 3));
  EXPECT_GE(starts[1] - starts[0], 100ms);
  EXPECT_GE(starts[2] - starts[1], 200ms);
  EXPECT_EQ(stats.retried, 2);
  EXPECT_EQ(stats.dead, 1);
  EXPECT_EQ(dead_letters(*jobs).at(0).reason, "failure 3");
  EXPECT_TRUE(shows({.ready = 0, .in_flight = 0, .delayed = 0, .dead = 1}));
}

TEST_P(queue_contract, a_message_that_waits_for_a_retry_holds_no_place) {
  jobs->push("bad");
  push_numbered(*jobs, "good", 3);
  const auto handle = [](const message& next) {
    if (next.body == "bad") {
      throw std::runtime_error("no");
    }
  };
  running_consumer a(*jobs, places(1), handle, {.backoff = 1h});
  EXPECT_TRUE(eventually([&] { return a.worker.stats().done == 3; }));
  EXPECT_EQ(a.stop().retried, 1);
  EXPECT_TRUE(shows({.ready = 0, .in_flight = 0, .delayed = 1, .dead = 0}));
}

TEST_P(queue_contract, giving_up_makes_a_dead_letter_on_the_first_attempt) {
  jobs->push("job");
  EXPECT_EQ(drain(*jobs, [](const message&) { throw give_up("hopeless"); }).retried, 0);
  const dead_letter letter = dead_letters(*jobs).at(0);
  EXPECT_EQ(letter.reason, "hopeless");
  EXPECT_EQ(letter.content.attempt, 1);
}

TEST_P(queue_contract, a_broken_worker_stops_and_costs_no_message_an_attempt) {
  const auto bodies = push_numbered(*jobs, "job", 10);
  EXPECT_THROW(drain(
                   *jobs, [](const message&) { throw worker_broken("no such program"); },
                   {.max_attempts = 1}, places(2, 2)),
               worker_broken);
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(queue_contract, a_stop_gives_back_what_has_not_started_and_lets_the_rest_finish) {
  push_numbered(*jobs, "job", 3);
  gate busy;
  running_consumer a(*jobs, places(1, 2), [&](const message&) { busy.pass(); }, {.grace = 1h});
  EXPECT_TRUE(busy.holds(1));
  EXPECT_TRUE(a.holds(3));
  a.worker.stop();
  EXPECT_TRUE(a.holds(1));
  busy.open();
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.done, 1);
  EXPECT_EQ(stats.given_back, 2);

  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), testing::UnorderedElementsAre("job 1", "job 2"));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(queue_contract, an_interrupted_job_is_neither_done_nor_failed_however_it_ends) {
  jobs->push("returns");
  jobs->push("throws");
  tally started;
  const auto handle = [&](const message& next, std::stop_token stop) {
    started.add();
    wait_for_interruption(stop);
    if (next.body == "throws") {
      throw give_up("interrupted");
    }
  };
  running_consumer a(*jobs, places(2), handle, {.grace = 100ms});
  EXPECT_TRUE(started.reaches(2));
  const auto stopped_at = steady_clock::now();
  EXPECT_EQ(a.stop().given_back, 2);
  EXPECT_GE(steady_clock::now() - stopped_at, 100ms);

  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 1));
}

// This measures time, so millrace_test picks it out by name to run alone.
TEST_P(queue_contract, a_stop_on_an_empty_queue_ends_within_a_second_whatever_the_grace) {
  EXPECT_TRUE(can_take_under(1s, [&] {
    running_consumer a(*jobs, places(2), [](const message&) {}, {.grace = 1h});
    jobs->push("the consumer is up");
    EXPECT_TRUE(eventually([&] { return a.worker.stats().done == 1; }));
    return time_of([&] { return a.stop().held == 0; });
  }));
}

}  // namespace
}  // namespace millrace::test
