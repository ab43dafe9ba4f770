// A broker that stores nothing for a while.

#include "brokers/fake/fixture.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::UnorderedElementsAreArray;

class fake_stall : public on_fake_broker {
 protected:
  fake_stall() : on_fake_broker(/*stall=*/50ms, /*close=*/1s) {}
};
INSTANTIATE_TEST_SUITE_P(, fake_stall, testing::Bool(), loans_name);

TEST_P(fake_stall, an_original_is_held_until_its_copy_is_stored) {
  broker.push("bad");
  broker.set_faults({.blocked = true});
  running_consumer worker(broker, places(1), fail_bad(), {.max_attempts = 1});
  EXPECT_TRUE(log.says("is not storing"));
  EXPECT_EQ(broker.counts(), (queue_counts{0, 1, 0, 0}));
  broker.set_faults({});
  EXPECT_TRUE(shows({0, 0, 0, 1}));
  EXPECT_TRUE(log.says("is storing retries and dead letters again"));
}

TEST_P(fake_stall, more_failures_than_places_hold_up_no_other_job_while_nothing_is_stored) {
  push_numbered(broker, "bad", 10);
  const auto good = push_numbered(broker, "good", 50);
  broker.set_faults({.blocked = true});
  running_consumer worker(broker, places(2), fail_bad(), {.max_attempts = 1});
  EXPECT_TRUE(shows({0, 10, 0, 0}));
  EXPECT_THAT(done.bodies(), UnorderedElementsAreArray(good));
  broker.set_faults({});
  EXPECT_TRUE(shows({0, 0, 0, 10}));
  EXPECT_EQ(broker.taken_back(), 0);
}

TEST_P(fake_stall, a_retry_that_can_not_be_stored_runs_from_where_it_is) {
  push_numbered(broker, "job", 2);
  broker.set_faults({.blocked = true});
  const auto loans = broker.subscribe(2, [] {});
  const auto first = take(*loans, 2);
  settle(*loans, {first[0].receipt, verdict::dead_letter});
  EXPECT_TRUE(log.says("is not storing"));

  const auto failed_at = std::chrono::steady_clock::now();
  settle(*loans, {first[1].receipt, verdict::retry, 100ms});
  const delivery again = take(*loans, 1)[0];
  EXPECT_GE(std::chrono::steady_clock::now() - failed_at, 100ms);
  EXPECT_EQ(again.content.id, first[1].content.id);
  EXPECT_EQ(again.content.attempt, 2);
  settle(*loans, {.receipt = again.receipt});
  EXPECT_TRUE(shows({0, 1, 0, 0}));
}

// Only in the main queue does the broker know who else runs the key.
TEST_P(fake_stall, a_message_with_a_key_does_not_run_from_the_delayed_queue) {
  broker.set_faults({.blocked = true});
  const auto loans = broker.subscribe(4, [] {});
  broker.lend_as_due({.body = "on its way"});
  ASSERT_TRUE(log.says("is not storing"));
  broker.lend_as_due({.body = "keyed", .key = "k"});
  broker.lend_as_due({.body = "plain"});
  EXPECT_EQ(take(*loans, 1)[0].content.body, "plain");
  broker.lend_as_due({.body = "plain too"});
  ASSERT_EQ(take(*loans, 1)[0].content.body, "plain too");

  broker.set_faults({});
  EXPECT_EQ(take(*loans, 2)[1].content.key, "k");
}

TEST_P(fake_stall, a_full_dead_letter_queue_holds_up_no_retry) {
  broker.push("bad");
  broker.push("fails once");
  broker.set_faults({.dead_capacity = 0});
  const auto handle = [&](const message& next) {
    if (next.body == "bad") {
      throw give_up("no");
    }
    next.attempt == 1 ? throw std::runtime_error("not yet") : done.add(next);
  };
  running_consumer worker(broker, places(1), handle, {.backoff = 1ms});
  EXPECT_TRUE(done.reaches(1));
  EXPECT_TRUE(log.says("'jobs.dead' is full"));
  broker.set_faults({});
  EXPECT_TRUE(shows({0, 0, 0, 1}));
}

TEST_P(fake_stall, a_suspect_does_not_run_alone_unless_that_is_on_record) {
  broker.push("suspect");
  const auto loans = broker.subscribe(1, [] {});
  const delivery suspect = take(*loans, 1)[0];
  broker.set_faults({.blocked = true});
  EXPECT_FALSE(loans->isolate(suspect.receipt));
  broker.set_faults({});
  const delivery again = take(*loans, 1)[0];
  EXPECT_EQ(again.content.attempt, 1);
  EXPECT_EQ(again.defect, "");
}

TEST_P(fake_stall, a_timeout_while_nothing_is_stored_is_not_blamed_on_a_young_job) {
  push_numbered(broker, "job", 2);
  broker.set_faults({.blocked = true});
  const auto loans = broker.subscribe(1, [] {});
  settle(*loans, {take(*loans, 1)[0].receipt, verdict::dead_letter});
  const delivery young = take(*loans, 1)[0];
  broker.time_out_receivers();
  broker.set_faults({});
  EXPECT_TRUE(log.says("reconnected"));
  settle(*loans, {.receipt = young.receipt});
  loans->set_window(2);
  for (const delivery& each : take(*loans, 2)) {
    EXPECT_EQ(each.content.attempt, 1);
  }
}

// The news of a timeout may come after the stall that caused it has ended.
TEST_P(fake_stall, nor_is_a_timeout_that_is_noticed_once_copies_are_stored_again) {
  push_numbered(broker, "job", 2);
  broker.set_faults({.blocked = true});
  const auto loans = broker.subscribe(1, [] {});
  settle(*loans, {take(*loans, 1)[0].receipt, verdict::dead_letter});
  const delivery young = take(*loans, 1)[0];
  broker.set_faults({});
  EXPECT_TRUE(shows({0, 1, 0, 1}));
  broker.time_out_receivers();
  EXPECT_TRUE(log.says("reconnected"));
  settle(*loans, {.receipt = young.receipt});
  EXPECT_EQ(take(*loans, 1)[0].content.attempt, 1);
}

TEST_P(fake_stall, a_close_ends_although_nothing_is_stored_and_keeps_every_acknowledgement) {
  push_numbered(broker, "job", 3);
  broker.set_faults({.blocked = true});
  const auto loans = broker.subscribe(3, [] {});
  const auto running = take(*loans, 3);
  loans->set_window(0);
  settle(*loans, {running[0].receipt, verdict::dead_letter});
  settle(*loans, {.receipt = running[1].receipt});
  settle(*loans, {.receipt = running[2].receipt});
  loans->close();
  EXPECT_TRUE(log.says("takes back 1 messages"));
  EXPECT_TRUE(shows({1, 0, 0, 0}));
}

}  // namespace
}  // namespace millrace::test
