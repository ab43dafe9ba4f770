// Delays, deferrals and priorities, as both brokers have them.

#include <chrono>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "brokers/fixture.hpp"
#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using std::chrono::system_clock;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class broker_controls : public each_broker {
 protected:
  /// Takes the next message, and settles it so.
  static delivery take_and_settle(subscription& loans, verdict outcome, interval delay = {}) {
    delivery taken = take(loans, 1)[0];
    settle(loans, {taken.receipt, outcome, delay, "because",
                   outcome == verdict::give_back && delay != interval{}});
    return taken;
  }

  const std::unique_ptr<queue> jobs =
      open({.query = GetParam() == broker_kind::rabbitmq ? "max-priority=9" : ""});
};

TEST_P(broker_controls, a_batch_with_a_control_that_the_broker_lacks_adds_nothing) {
  const auto refuses = [&](const message& last, const std::string& cause) {
    const std::vector<message> batch{{.body = "plain"}, {.body = "later", .delay = 1h}, last};
    const auto refused =
        ThrowsMessage<unsupported_control>(AllOf(HasSubstr(cause), HasSubstr("a queue file")));
    EXPECT_THAT([&] { jobs->push_controlled(batch); }, refused);
    EXPECT_THAT([&] { jobs->push_all(std::span(batch)); }, refused);
  };
  refuses({.unique = "u"}, "a unique value");
  refuses({.priority = 10}, "the priority 10");
  refuses({.priority = -5}, "the priority -5");
  if (GetParam() == broker_kind::rabbitmq) {
    refuses({.key = "k"}, "a key");
    refuses({.priority = -1}, "from 0 to 9");
    refuses({.delay = 50 * 24h}, "49 days");
    refuses({.at = system_clock::now() + 50 * 24h}, "49 days");
  } else {
    for (const std::string& key : {{"\xFF"}, {"a\r"}, {"\U0001F600"}, std::string(1, '\0')}) {
      refuses({.key = key}, "JMSXGroupID");
    }
  }
  EXPECT_EQ(jobs->counts().ready, 0);
  EXPECT_EQ(jobs->counts().delayed, 0);
}

TEST_P(broker_controls, the_calls_of_an_operator_are_refused_by_the_brokers_name) {
  EXPECT_THAT([&] { static_cast<void>(jobs->admin()); },
              ThrowsMessage<unsupported_control>(AllOf(HasSubstr("MQ can't"), HasSubstr("file"))));
}

TEST_P(broker_controls, a_message_that_is_not_due_counts_as_delayed_and_holds_up_no_other) {
  const std::vector<message> batch{{.body = "delay", .delay = 1h},
                                   {.body = "at", .at = system_clock::now() + 48 * 24h},
                                   {.body = "past", .at = system_clock::time_point::min()}};
  EXPECT_EQ(jobs->push_controlled(batch), 3);
  EXPECT_TRUE(counts(&queue_counts::delayed, 2));
  EXPECT_TRUE(has_ready(1));
  const auto loans = jobs->subscribe(4, [] {});
  EXPECT_EQ(take(*loans, 1)[0].content.body, "past");
}

TEST_P(broker_controls, a_delayed_message_never_starts_early_and_until_empty_waits_for_it) {
  const auto due = system_clock::now() + 1500ms;
  const header_map headers{{"colour", "red"}};
  jobs->push(message{.body = "delay", .headers = headers, .delay = 1500ms});
  jobs->push(message{.body = "at", .headers = headers, .at = due});
  jobs->push(message{.body = "long delay", .headers = headers, .delay = 1500ms, .at = due - 1s});
  jobs->push(message{.body = "late at", .headers = headers, .delay = 1ms, .at = due});
  const auto check = [&](const message& next) {
    EXPECT_GE(system_clock::now(), due) << next.body;
    EXPECT_EQ(next.attempt, 1);
    EXPECT_EQ(next.headers, headers);
  };
  EXPECT_EQ(drain(*jobs, check).done, 4);
}

TEST_P(broker_controls, a_deferred_message_stays_away_and_returns_as_the_same_attempt) {
  jobs->push("job");
  const auto loans = jobs->subscribe(1, [] {});
  EXPECT_TRUE(loans->can_defer());
  const auto before = steady_clock::now();
  const delivery first = take_and_settle(*loans, verdict::give_back, 700ms);
  const delivery second = take_and_settle(*loans, verdict::give_back, 1h);
  EXPECT_GE(steady_clock::now() - before, 700ms);
  EXPECT_EQ(first.deferrals, 0);
  EXPECT_EQ(second.deferrals, 1);
  EXPECT_EQ(second.content.attempt, 1);
  EXPECT_EQ(second.content.id, first.content.id);
  EXPECT_THAT(second.content.headers, testing::IsEmpty());
  loans->close();
  EXPECT_TRUE(counts(&queue_counts::delayed, 1));
  EXPECT_TRUE(has_ready(0));
}

TEST_P(broker_controls, deferrals_are_counted_until_a_message_returns_from_the_dead) {
  jobs->push("job");
  auto loans = jobs->subscribe(1, [] {});
  take_and_settle(*loans, verdict::give_back, 1ms);
  take_and_settle(*loans, verdict::retry, 1ms);
  take_and_settle(*loans, verdict::give_back);
  take_and_settle(*loans, verdict::give_back, 1ms);
  EXPECT_EQ(take_and_settle(*loans, verdict::give_back).deferrals, 2);
  // A copy can arrive before its original is acknowledged, and a kill just then leaves both.
  loans->close();
  EXPECT_EQ(take_and_vanish(*jobs).deferrals, 2);

  loans = jobs->subscribe(1, [] {});
  const delivery last = take_and_settle(*loans, verdict::dead_letter);
  EXPECT_EQ(last.deferrals, 2);
  EXPECT_EQ(last.content.attempt, 3);
  ASSERT_TRUE(counts(&queue_counts::dead, 1));
  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(take(*loans, 1)[0].deferrals, 0);
}

TEST_P(broker_controls, a_priority_survives_a_delay_a_retry_a_deferral_and_death) {
  jobs->push(message{.body = "job", .priority = 6, .delay = 1ms});
  const auto loans = jobs->subscribe(1, [] {});
  for (const verdict outcome : {verdict::retry, verdict::give_back, verdict::dead_letter}) {
    EXPECT_EQ(take_and_settle(*loans, outcome, 1ms).content.priority, 6);
  }
  ASSERT_TRUE(counts(&queue_counts::dead, 1));
  EXPECT_EQ(dead_letters(*jobs).at(0).content.priority, 6);
  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(take(*loans, 1)[0].content.priority, 6);
}

TEST_P(broker_controls, dead_letters_are_listed_once_each_and_in_order_whatever_their_priority) {
  const auto loans = jobs->subscribe(1, [] {});
  std::vector<int> died;
  for (int number = 0; number < 40; ++number) {
    jobs->push(message{.body = "job", .priority = number % 10});
    died.push_back(take_and_settle(*loans, verdict::dead_letter).content.priority);
  }
  loans->close();
  std::vector<int> listed;
  jobs->list_dead([&](const dead_letter& each) { listed.push_back(each.content.priority); });
  EXPECT_EQ(listed, died);
}

TEST_P(broker_controls, a_message_that_is_passed_on_gets_the_nearest_priority_with_a_warning) {
  const std::vector<message> received{{.body = "a", .id = "1", .priority = 200},
                                      {.body = "b", .id = "2", .priority = 100}};
  jobs->push_all(received);
  EXPECT_EQ(log.count("can't honour the priority"), 1);
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(1));
  const auto most_urgent = testing::Field(&message::priority, 9);
  EXPECT_THAT(seen.messages(), ElementsAre(most_urgent, most_urgent));
}

INSTANTIATE_TEST_SUITE_P(on, broker_controls, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
