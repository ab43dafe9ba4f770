// Priority, delay and deferral.

#include <limits>

#include "queues/contract/control_contract.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;

TEST_P(control_contract, the_higher_priority_goes_first_and_then_the_older) {
  using range = std::numeric_limits<int>;
  push({{.body = "least", .priority = range::min()},
        {.body = "low", .priority = -1},
        {.body = "plain 1"},
        {.body = "high 1", .priority = 5},
        {.body = "keyed", .key = "k"},
        {.body = "plain 2"},
        {.body = "high 2", .priority = 5},
        {.body = "most", .priority = range::max()}});
  ASSERT_TRUE(
      worker.gets({"most", "high 1", "high 2", "plain 1", "keyed", "plain 2", "low", "least"}));
  EXPECT_EQ(worker["most"].content.priority, range::max());
  EXPECT_EQ(worker["least"].content.priority, range::min());
}

TEST_P(control_contract, a_worker_with_room_for_one_gets_the_most_urgent_each_time) {
  push({{.body = "low", .priority = -1}, {.body = "plain 1"}, {.body = "plain 2"}});
  EXPECT_THAT(worker.take(1), ElementsAre("plain 1"));
  push({{.body = "high", .priority = 1}});
  for (const char* body : {"high", "plain 2", "low"}) {
    EXPECT_THAT(worker.take(1), ElementsAre(body));
  }
}

TEST_P(control_contract, a_byte_budget_ends_a_batch_in_the_order_of_priority) {
  push({{.body = "1234"}, {.body = "12345", .priority = 1}, {.body = "123", .priority = -1}});
  const std::vector<delivery> batch = worker->exchange_within({}, 10, 6);
  ASSERT_EQ(batch.size(), 2);
  EXPECT_EQ(batch[0].content.body, "12345");
  EXPECT_EQ(batch[1].content.body, "1234");
  EXPECT_TRUE(worker.gets({"123"}));
}

TEST_P(control_contract, priority_never_reorders_a_key_and_counts_once_a_message_has_the_turn) {
  push({{.body = "head", .key = "k", .priority = -1},
        {.body = "urgent", .key = "k", .priority = 9},
        {.body = "plain 1"}});
  ASSERT_TRUE(worker.gets({"plain 1", "head"}));
  push({{.body = "other", .priority = 5}});
  worker.finish("head");
  EXPECT_TRUE(worker.gets({"urgent", "other"}));
}

TEST_P(control_contract, priority_survives_every_way_back_into_the_queue) {
  const std::vector<std::string> order{"high", "plain", "low"};
  push({{.body = "low", .priority = -3}, {.body = "plain"}, {.body = "high", .priority = 3}});
  const auto settle_all = [&](verdict outcome, interval delay) {
    ASSERT_TRUE(worker.gets(order));
    for (const std::string& body : order) {
      worker.settle(body, outcome, delay);
    }
  };
  settle_all(verdict::give_back, {});
  settle_all(verdict::retry, {});
  settle_all(verdict::give_back, long_delay);
  admin.promote({id("low"), id("plain"), id("high")});
  settle_all(verdict::dead_letter, {});
  EXPECT_EQ(jobs->retry_dead(), 3);
  ASSERT_TRUE(worker.gets(order));
  worker.vanish();
  EXPECT_TRUE(borrower(*jobs).gets(order));
}

TEST_P(control_contract, a_delayed_message_does_not_start_early) {
  const auto pushed = steady_clock::now();
  push({{.body = "job", .delay = 150ms}});
  ASSERT_TRUE(worker.gets({"job"}));
  EXPECT_GE(steady_clock::now() - pushed, 150ms);
  EXPECT_EQ(worker["job"].content.attempt, 1);
  EXPECT_EQ(worker["job"].deferrals, 0);
}

TEST_P(control_contract, a_message_with_a_time_does_not_start_before_it) {
  const auto moment = wall_clock::now() + 150ms;
  push({{.body = "job", .at = moment}});
  ASSERT_TRUE(worker.gets({"job"}));
  EXPECT_GE(wall_clock::now(), moment);
}

TEST_P(control_contract, a_time_that_has_passed_delays_nothing) {
  push({{.body = "just", .at = wall_clock::now() - 1s},
        {.body = "epoch", .at = wall_clock::time_point()},
        {.body = "earliest", .at = wall_clock::time_point::min()}});
  EXPECT_EQ(jobs->counts(), counts(3, 0, 0, 0));
  EXPECT_TRUE(worker.gets({"just", "epoch", "earliest"}));
}

TEST_P(control_contract, a_message_with_a_delay_and_a_time_waits_for_both) {
  const auto now = wall_clock::now();
  push({{.body = "delay", .delay = long_delay, .at = now - 1s},
        {.body = "time", .delay = 1ms, .at = now + long_delay},
        {.body = "marker", .delay = 20ms}});
  EXPECT_TRUE(worker.gets({"marker"}));
  for (const char* body : {"delay", "time"}) {
    EXPECT_THAT(show(body).due, is_between(now + long_delay, wall_clock::now() + long_delay));
  }
}

TEST_P(control_contract, a_delayed_message_is_counted_and_keeps_the_queue_from_being_drained) {
  push({{.body = "later", .priority = 9, .delay = long_delay}, {.body = "now"}});
  EXPECT_EQ(jobs->counts(), counts(1, 0, 1, 0));
  ASSERT_TRUE(worker.gets({"now"}));
  worker.finish("now");
  EXPECT_FALSE(worker->drained());
}

TEST_P(control_contract, a_message_whose_delay_is_over_is_ready_before_any_worker_looks) {
  push({{.body = "job", .delay = 10ms}});
  ASSERT_TRUE(eventually([&] { return jobs->counts() == counts(1, 0, 0, 0); }));
  EXPECT_EQ(show("job").state, message_state::ready);
  EXPECT_THAT(listed({.state = message_state::ready}), ElementsAre("job"));
  EXPECT_THAT(listed({.state = message_state::delayed}), testing::IsEmpty());
}

TEST_P(control_contract, a_batch_with_a_delay_of_a_century_is_refused_whole) {
  for (const message& never :
       {message{.delay = interval::forever()}, message{.at = wall_clock::time_point::max()}}) {
    EXPECT_THAT([&] { push({{.body = "fits"}, never}); }, is_refused_for("delay is too long"));
  }
  push({{.body = "far", .delay = std::chrono::years(99)}});
  EXPECT_EQ(jobs->counts(), counts(0, 0, 1, 0));
}

TEST_P(control_contract, a_delivery_has_the_key_and_priority_and_no_other_control) {
  push({{.body = "job",
         .id = "mine",
         .attempt = 7,
         .key = "k",
         .priority = 2,
         .delay = 1ms,
         .unique = "u",
         .at = wall_clock::now()}});
  ASSERT_TRUE(worker.gets({"job"}));
  const message& seen = worker["job"].content;
  EXPECT_NE(seen.id, "mine");
  EXPECT_EQ(seen.attempt, 1);
  EXPECT_EQ(seen.key, "k");
  EXPECT_EQ(seen.priority, 2);
  EXPECT_EQ(seen.delay, interval());
  EXPECT_EQ(seen.unique, "");
  EXPECT_FALSE(seen.at);
  EXPECT_FALSE(worker["job"].start_at);
}

TEST_P(control_contract, a_deferral_keeps_a_message_away_and_costs_no_attempt) {
  ASSERT_TRUE(worker->can_defer());
  push({{.body = "job"}});
  ASSERT_TRUE(worker.gets({"job"}));
  const auto deferred = steady_clock::now();
  worker.settle("job", verdict::give_back, 100ms, "busy");
  ASSERT_TRUE(worker.gets({"job"}));
  EXPECT_GE(steady_clock::now() - deferred, 100ms);
  EXPECT_EQ(worker["job"].content.attempt, 1);
  EXPECT_EQ(worker["job"].deferrals, 1);
}

TEST_P(control_contract, deferrals_add_up_across_attempts_until_a_return_from_the_dead) {
  push({{.body = "job"}});
  ASSERT_TRUE(worker.gets({"job"}));
  const auto deferrals_after = [&](verdict outcome, interval delay) {
    worker.settle("job", outcome, delay);
    jobs->retry_dead();
    EXPECT_TRUE(worker.gets({"job"}));
    return worker["job"].deferrals;
  };
  EXPECT_EQ(deferrals_after(verdict::give_back, 1ms), 1);
  EXPECT_EQ(deferrals_after(verdict::give_back, {}), 1);
  EXPECT_EQ(deferrals_after(verdict::retry, 1ms), 1);
  EXPECT_EQ(deferrals_after(verdict::give_back, 1ms), 2);
  EXPECT_EQ(deferrals_after(verdict::dead_letter, {}), 0);
}

TEST_P(control_contract, a_retry_or_deferral_for_ever_waits_for_an_operator) {
  push({{.body = "retried"}, {.body = "deferred"}});
  ASSERT_TRUE(worker.gets({"retried", "deferred"}));
  worker.settle("retried", verdict::retry, interval::forever());
  worker.settle("deferred", verdict::give_back, interval::forever());
  EXPECT_TRUE(worker.gets_nothing());
  EXPECT_GT(show("retried").due, wall_clock::now() + std::chrono::years(50));
  admin.promote({id("retried"), id("deferred")});
  EXPECT_TRUE(worker.gets({"retried", "deferred"}));
}

}  // namespace
}  // namespace millrace::test
