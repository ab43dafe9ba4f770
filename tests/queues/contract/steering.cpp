// What an operator does to single messages: cancel, promote, retry and purge.

#include "queues/contract/control_contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

bool has_a_cancel(const operator_notice& notice) {
  return !notice.cancelled.empty();
}

TEST_P(control_contract, a_cancel_removes_messages_that_have_not_started) {
  push({{.body = "ready"}, {.body = "delayed", .delay = long_delay}, {.body = "kept"}});
  const std::string ready = id("ready");
  admin.cancel({ready, id("delayed")});
  EXPECT_EQ(jobs->counts(), counts(1, 0, 0, 0));
  EXPECT_THAT([&] { admin.cancel({ready}); }, is_refused_for("no message " + ready));
  EXPECT_TRUE(worker.gets({"kept"}));
}

TEST_P(control_contract, the_holder_of_a_cancelled_message_is_told_once_and_nobody_else_is) {
  borrower other(*jobs);
  push({{.body = "other's"}});
  ASSERT_TRUE(other.gets({"other's"}));
  push({{.body = "kept"}, {.body = "1"}, {.body = "2"}});
  ASSERT_TRUE(worker.gets({"kept", "1", "2"}));
  for (const char* body : {"1", "2"}) {
    admin.cancel({id(body)});
    const operator_notice notice = worker.await_notice(has_a_cancel);
    EXPECT_THAT(notice.cancelled, ElementsAre(worker[body].receipt));
    EXPECT_FALSE(notice.recall || notice.limited);
  }
  admin.cancel({id("other's")});
  EXPECT_THAT(other.await_notice(has_a_cancel).cancelled, ElementsAre(other["other's"].receipt));
}

TEST_P(control_contract, a_cancelled_message_keeps_its_key_until_it_is_settled) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  admin.cancel({id("1")});
  worker.await_notice(has_a_cancel);
  EXPECT_TRUE(worker.gets_nothing());
  EXPECT_TRUE(show("1").cancelled);
  EXPECT_EQ(show("1").state, message_state::in_flight);
  EXPECT_EQ(jobs->counts(), counts(1, 1, 0, 0));
  worker.settle("1", verdict::give_back);
  EXPECT_TRUE(worker.gets({"2"}));
}

TEST_P(control_contract, a_cancelled_message_is_deleted_however_it_is_settled_even_unannounced) {
  for (const char* key : {"", "k"}) {
    for (const verdict outcome :
         {verdict::acknowledge, verdict::retry, verdict::dead_letter, verdict::give_back}) {
      for (const interval delay : {interval(), interval(long_delay)}) {
        push({{.body = "job", .key = key}});
        ASSERT_TRUE(worker.gets({"job"}));
        admin.cancel({id("job")});
        worker.settle("job", outcome, delay, "interrupted");
        ASSERT_THAT(listed(), IsEmpty());
        ASSERT_EQ(jobs->counts(), counts(0, 0, 0, 0));
      }
    }
  }
  EXPECT_TRUE(worker->drained());
}

TEST_P(control_contract, a_cancelled_message_does_not_come_back_when_its_worker_vanishes) {
  push({{.body = "plain"}, {.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"plain", "1"}));
  admin.cancel({id("plain"), id("1")});
  worker.vanish();
  borrower heir(*jobs);
  EXPECT_TRUE(heir.gets({"2"}));
  EXPECT_THAT(listed(), ElementsAre("2"));
}

TEST_P(control_contract, a_message_whose_worker_has_vanished_can_be_cancelled) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  worker.vanish();
  ASSERT_TRUE(eventually([&] { return show("1").state == message_state::ready; }));
  admin.cancel({id("1")});
  EXPECT_THAT(listed(), ElementsAre("2"));
  EXPECT_EQ(jobs->counts(), counts(1, 0, 0, 0));
  EXPECT_TRUE(borrower(*jobs).gets({"2"}));
}

TEST_P(control_contract, a_promotion_ends_a_delay_and_leaves_a_ready_message_as_it_is) {
  push({{.body = "delay", .delay = long_delay},
        {.body = "time", .at = wall_clock::now() + long_delay},
        {.body = "ready"},
        {.body = "left", .delay = long_delay}});
  admin.promote({id("ready"), id("time"), id("delay")});
  EXPECT_EQ(jobs->counts(), counts(3, 0, 1, 0));
  EXPECT_FALSE(show("time").due);
  ASSERT_TRUE(worker.gets({"delay", "time", "ready"}));
  worker.settle("time", verdict::retry, 1ms);
  EXPECT_TRUE(worker.gets({"time"})) << "its time must not hold up a retry";
}

TEST_P(control_contract, a_promotion_does_not_let_a_message_pass_the_head_of_its_key) {
  push({{.body = "1", .key = "k"}, {.body = "2", .key = "k"}});
  ASSERT_TRUE(worker.gets({"1"}));
  admin.promote({id("2")});
  EXPECT_TRUE(worker.gets_nothing());
}

TEST_P(control_contract, dead_letters_are_retried_at_attempt_1_or_purged_by_id) {
  push({{.body = "retried"}});
  for (const verdict outcome : {verdict::retry, verdict::dead_letter}) {
    ASSERT_TRUE(worker.gets({"retried"}));
    worker.settle("retried", outcome);
  }
  EXPECT_EQ(show("retried").content.attempt, 2);
  push_dead({.body = "purged"});
  push_dead({.body = "left"});
  admin.retry_dead({id("retried")});
  admin.purge_dead({id("purged")});
  EXPECT_THAT(listed(), ElementsAre("retried", "left"));
  ASSERT_TRUE(worker.gets({"retried"}));
  EXPECT_EQ(worker["retried"].content.attempt, 1);
}

TEST_P(control_contract, a_call_with_an_unknown_id_names_it_and_changes_nothing) {
  push_dead({.body = "dead"});
  push({{.body = "running"}, {.body = "delayed", .delay = long_delay}});
  ASSERT_TRUE(worker.gets({"running"}));
  for (const std::string unknown : {"999", "nonsense"}) {
    const auto refused = is_refused_for("no message " + unknown);
    EXPECT_THAT([&] { admin.cancel({id("running"), id("delayed"), unknown}); }, refused);
    EXPECT_THAT([&] { admin.promote({id("delayed"), unknown}); }, refused);
    EXPECT_THAT([&] { admin.retry_dead({id("dead"), unknown}); }, refused);
    EXPECT_THAT([&] { admin.purge_dead({id("dead"), unknown}); }, refused);
  }
  EXPECT_EQ(jobs->counts(), counts(0, 1, 1, 1));
  EXPECT_FALSE(show("running").cancelled);
}

TEST_P(control_contract, a_call_with_a_message_in_the_wrong_state_names_it_and_changes_nothing) {
  push({{.body = "delayed", .delay = long_delay}});
  push_dead({.body = "dead"});
  push({{.body = "running"}});
  ASSERT_TRUE(worker.gets({"running"}));
  push({{.body = "ready"}});
  const auto names = [&](const char* body) {
    return is_refused_for("message " + id(body) + " is");
  };
  EXPECT_THAT([&] { admin.cancel({id("delayed"), id("dead")}); }, names("dead"));
  for (const char* body : {"dead", "running"}) {
    EXPECT_THAT([&] { admin.promote({id("delayed"), id(body)}); }, names(body));
  }
  for (const char* body : {"delayed", "running", "ready"}) {
    EXPECT_THAT([&] { admin.retry_dead({id("dead"), id(body)}); }, names(body));
    EXPECT_THAT([&] { admin.purge_dead({id("dead"), id(body)}); }, names(body));
  }
  EXPECT_EQ(jobs->counts(), counts(1, 1, 1, 1));
}

TEST_P(control_contract, an_id_that_is_given_twice_counts_once) {
  push_dead({.body = "retried", .unique = "u"});
  push_dead({.body = "purged"});
  push({{.body = "cancelled"}, {.body = "promoted", .delay = long_delay}});
  admin.retry_dead({id("retried"), id("retried")});
  admin.purge_dead({id("purged"), id("purged")});
  admin.cancel({id("cancelled"), id("cancelled")});
  admin.promote({id("promoted"), id("promoted")});
  EXPECT_TRUE(worker.gets({"retried", "promoted"}));
}

TEST_P(control_contract, a_call_with_no_ids_changes_nothing) {
  push_dead({.body = "dead"});
  push({{.body = "delayed", .delay = long_delay}});
  admin.cancel({});
  admin.promote({});
  admin.retry_dead({});
  admin.purge_dead({});
  EXPECT_EQ(jobs->counts(), counts(0, 0, 1, 1));
}

TEST_P(control_contract, a_handler_may_see_and_steer_its_own_queue) {
  push({{.body = "first", .key = "k"},
        {.body = "cancelled", .key = "k"},
        {.body = "promoted", .delay = long_delay}});
  journal seen;
  drain(*jobs, [&](const message& next) {
    seen.add(next);
    EXPECT_EQ(admin.show(next.id).state, message_state::in_flight);
    if (next.body == "first") {
      admin.cancel({id("cancelled")});
      admin.promote({id("promoted")});
    }
  });
  EXPECT_THAT(seen.bodies(), ElementsAre("first", "promoted"));
}

}  // namespace
}  // namespace millrace::test
