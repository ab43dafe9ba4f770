// Who is charged when a broker takes messages back, and when a queue counts as drained.

#include <set>

#include "brokers/fake/fixture.hpp"
#include "queues/broker/drain_detector.hpp"
#include "queues/broker/redelivery_policy.hpp"
#include "queues/poison.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::HasSubstr;
using testing::UnorderedElementsAreArray;

class fake_redelivery : public on_fake_broker {};
INSTANTIATE_TEST_SUITE_P(, fake_redelivery, testing::Bool(), loans_name);

TEST_P(fake_redelivery, a_dead_workers_message_is_a_suspect_on_its_next_attempt) {
  broker.push("job");
  EXPECT_FALSE(take_and_vanish(broker).suspect);
  const delivery again = take_and_vanish(broker);
  EXPECT_TRUE(again.suspect);
  EXPECT_EQ(again.content.attempt, 2);
  EXPECT_TRUE(shows({1, 0, 0, 0}));
}

TEST_P(fake_redelivery, a_worker_that_reconnects_charges_nothing_that_it_held) {
  push_numbered(broker, "job", 4);
  const auto loans = broker.subscribe(4, [] {});
  const auto before = take(*loans, 2);
  broker.cut_receivers();
  EXPECT_TRUE(log.says("reconnected"));
  for (const delivery& stale : before) {
    settle(*loans, {.receipt = stale.receipt});
  }
  for (const delivery& each : take(*loans, 4)) {
    EXPECT_EQ(each.content.attempt, 1);
    EXPECT_FALSE(each.suspect);
  }
}

TEST_P(fake_redelivery, a_delivery_timeout_charges_only_the_oldest_job) {
  push_numbered(broker, "job", 3);
  const auto loans = broker.subscribe(3, [] {});
  const auto before = take(*loans, 3);
  broker.time_out_receivers();
  EXPECT_TRUE(log.says("reconnected"));
  for (const delivery& stale : before) {
    settle(*loans, {.receipt = stale.receipt});
  }
  for (const delivery& each : take(*loans, 3)) {
    EXPECT_EQ(each.content.attempt, each.content.body == before[0].content.body ? 2 : 1);
  }
}

TEST_P(fake_redelivery, flags_that_a_restart_of_the_broker_explains_cost_nothing) {
  const auto bodies = push_numbered(broker, "job", 30);
  broker.flag_backlog();
  journal seen;
  drain(broker, seen.recorder());
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(fake_redelivery, a_message_whose_worker_died_while_it_ran_alone_is_poison) {
  broker.push("deadly");
  {
    const auto loans = broker.subscribe(1, [] {});
    ASSERT_TRUE(loans->isolate(take(*loans, 1)[0].receipt));
  }
  EXPECT_THAT(take_and_vanish(broker).defect, HasSubstr(detail::poison_reason));
}

TEST_P(fake_redelivery, nothing_is_taken_while_a_suspect_runs_alone) {
  push_numbered(broker, "job", 5);
  const auto loans = broker.subscribe(1, [] {});
  const delivery suspect = take(*loans, 1)[0];
  ASSERT_TRUE(loans->isolate(suspect.receipt));
  EXPECT_EQ(broker.counts(), (queue_counts{4, 1, 0, 0}));
  settle(*loans, {.receipt = suspect.receipt});
  EXPECT_EQ(take(*loans, 1)[0].content.body, "job 1");
}

TEST_P(fake_redelivery, a_crash_just_after_an_isolation_makes_no_poison) {
  for (const verdict outcome : {verdict::acknowledge, verdict::retry}) {
    broker.push("healthy");
    broker.push("deadly");
    {
      const auto loans = broker.subscribe(2, [] {});
      const settlement ended{take(*loans, 1)[0].receipt, outcome};
      ASSERT_TRUE(loans->isolate(ended.receipt));
      if (loans->exchange({&ended, 1}, 1).empty()) {
        take(*loans, 1);
      }
    }
    const consumer_stats rest = drain(broker, [](const message&) {});
    EXPECT_EQ(rest.dead, 0);
    EXPECT_EQ(rest.done, outcome == verdict::retry ? 2 : 1);
  }
}

TEST_P(fake_redelivery, a_suspect_that_runs_alone_is_at_the_broker_once_however_wide_the_window) {
  push_numbered(broker, "job", 200);
  const auto loans = broker.subscribe(200, [] {});
  ASSERT_TRUE(loans->isolate(take(*loans, 200)[0].receipt));
  EXPECT_EQ(broker.counts(), (queue_counts{0, 200, 0, 0}));
}

TEST_P(fake_redelivery, a_queue_is_not_drained_while_a_lost_link_may_have_been_lent_something) {
  const auto loans = broker.subscribe(1, [] {});
  ASSERT_TRUE(eventually([&] { return loans->drained(); }));
  const auto cut_at = detail::steady::now();
  broker.cut_receivers();
  EXPECT_TRUE(log.says("reconnected"));
  ASSERT_TRUE(eventually([&] { return loans->drained(); }));
  EXPECT_GE(detail::steady::now() - cut_at, 3s);
}

TEST_P(fake_redelivery, links_that_are_cut_under_load_lose_nothing_and_cost_no_attempt) {
  const auto bodies = push_numbered(broker, "job", 400);
  journal seen;
  running_consumer worker(broker, places(4, 4), seen.recorder(), {.until_empty = true});
  for (std::size_t cut = 1; cut <= 5; ++cut) {
    EXPECT_TRUE(seen.reaches(cut * 60));
    broker.cut_receivers();
  }
  worker.finish();
  const auto ran = seen.bodies();
  EXPECT_THAT(std::set(ran.begin(), ran.end()), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(seen.attempts(), Each(1));
}

struct second_attempt final : detail::received_message {
  second_attempt() { metadata.attempt = 2; }
  std::string body() const override { return {}; }
};

TEST(redelivery_policy, excuses_what_two_lost_links_held_and_no_more) {
  second_attempt returned;
  returned.redelivered = detail::redelivery::holder_lost;
  detail::redelivery_policy policy;
  policy.connection_lost(3, nullptr);
  policy.connection_lost(3, nullptr);
  for (int count = 0; count < 6; ++count) {
    EXPECT_FALSE(policy.counts_as_crash(returned));
  }
  EXPECT_TRUE(policy.counts_as_crash(returned));
}

TEST(drain_detector, needs_two_empty_looks_in_a_row) {
  detail::drain_detector drain;
  EXPECT_FALSE(drain.look(true));
  EXPECT_FALSE(drain.look(false));
  EXPECT_FALSE(drain.look(true));
  EXPECT_TRUE(drain.look(true));
}

TEST(drain_detector, awaits_a_retry_until_it_arrives_or_is_overdue) {
  const auto now = detail::steady::now();
  detail::drain_detector drain;
  drain.expect_retry(now + 1h);
  EXPECT_TRUE(drain.expecting(now));
  EXPECT_FALSE(drain.expecting(now + 1h));
  drain.arrived(second_attempt());
  EXPECT_FALSE(drain.expecting(now));
}

}  // namespace
}  // namespace millrace::test
