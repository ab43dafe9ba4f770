// What order the messages of a key keep on ActiveMQ, whether a push or a Java program sent them.

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/stomp/address.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"
#include "stomp/activemq_fixture.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;

/// Each key becomes a group, and nothing else.
void send_as_java_does(const std::string& address, const std::vector<message>& batch) {
  const detail::endpoint target = detail::stomp::parse_endpoint(address, {});
  detail::stomp::connection link(target, {});
  detail::stomp::transaction sends(link);
  for (const message& each : batch) {
    detail::stomp::frame grouped = detail::stomp::first_send({.body = each.body}, target);
    grouped.headers["JMSXGroupID"] = each.key;
    sends.send(std::move(grouped));
  }
  sends.commit();
}

/// Takes one message, which must be this one.
std::uint64_t take_just(subscription& loans, const std::string& body, unsigned attempt = 1) {
  const delivery next = take(loans, 1)[0];
  EXPECT_EQ(next.content.body, body);
  EXPECT_EQ(next.content.attempt, attempt);
  return next.receipt;
}

/// The parameter says whether the groups have a name that a worker can see, as a push gives them.
class activemq_groups : public testing::WithParamInterface<bool>, public activemq {
 protected:
  /// Each body's group is what comes before its space.
  void send(const std::vector<std::string>& bodies) {
    std::vector<message> batch;
    batch.reserve(bodies.size());
    for (const std::string& body : bodies) {
      batch.push_back({.body = body, .key = group_of(body)});
    }
    GetParam() ? jobs->push_all(batch) : send_as_java_does(address, batch);
  }

  static std::string group_of(const std::string& body) { return body.substr(0, body.find(' ')); }

  static std::vector<std::string> in_turns(std::size_t groups, std::size_t length) {
    std::vector<std::string> bodies;
    bodies.reserve(groups * length);
    for (std::size_t i = 0; i < groups * length; ++i) {
      bodies.push_back(std::to_string(i % groups) + " " + std::to_string(i / groups));
    }
    return bodies;
  }

  /// Runs what is left, one at a time.
  const journal& rest() {
    drain(*jobs, seen_.recorder(), {}, places(1));
    return seen_;
  }

 private:
  journal seen_;
};

INSTANTIATE_TEST_SUITE_P(, activemq_groups, testing::Bool(),
                         [](const auto& test) { return test.param ? "named" : "nameless"; });

TEST_P(activemq_groups, never_overlap_or_swap_while_two_workers_are_resized_and_one_restarts) {
  const auto bodies = in_turns(7, 60);
  send(bodies);
  std::mutex mutex;
  std::set<std::string> running;
  std::map<std::string, int> done;
  tally finished;
  const auto check = [&](const message& next) {
    const std::string group = group_of(next.body);
    std::unique_lock lock(mutex);
    EXPECT_TRUE(running.insert(group).second) << next.body;
    EXPECT_EQ(next.body, group + " " + std::to_string(done[group]++));
    EXPECT_EQ(next.attempt, 1);
    lock.unlock();
    std::this_thread::sleep_for(5ms);  // The job, during which another could start.
    lock.lock();
    running.erase(group);
    finished.add();
  };
  running_consumer resized(*jobs, places(1, 2), check);
  for (const std::size_t step : {1U, 2U, 3U}) {
    running_consumer restarted(*jobs, places(1, 6), check);
    ASSERT_TRUE(finished.reaches(step * 100 - 50));
    resized.pool.resize({.queue_capacity = step == 2 ? 400 : 8});
    ASSERT_TRUE(finished.reaches(step * 100));
    resized.pool.resize({.queue_capacity = 0});
    restarted.stop();
  }
  EXPECT_TRUE(finished.reaches(bodies.size()));
}

TEST_P(activemq_groups, are_lent_one_message_each_however_large_the_window) {
  send(in_turns(100, 2));
  jobs->push("plain");
  const auto loans = jobs->subscribe(1000, [] {});
  for (const delivery& each : take(*loans, 101)) {
    EXPECT_THAT(each.content.body, testing::AnyOf(testing::EndsWith(" 0"), "plain"));
  }
  EXPECT_TRUE(counts(&queue_counts::in_flight, 101));
}

TEST_P(activemq_groups, go_on_beside_one_that_is_stuck) {
  send({"a 0", "a 1", "a 2", "b 0", "b 1"});
  const auto loans = jobs->subscribe(2, [] {});
  take_just(*loans, "a 0");
  settle(*loans, {.receipt = take_just(*loans, "b 0")});
  take_just(*loans, "b 1");
}

TEST_P(activemq_groups, keep_their_order_however_often_a_message_is_given_back) {
  send({"a 0", "a 1"});
  const auto loans = jobs->subscribe(4, [] {});
  for (int time = 0; time < 10; ++time) {
    settle(*loans, {take_just(*loans, "a 0"), verdict::give_back});
  }
  settle(*loans, {.receipt = take_just(*loans, "a 0")});
  take_just(*loans, "a 1");
}

TEST_P(activemq_groups, keep_their_order_through_three_stops_and_no_stop_costs_an_attempt) {
  send({"a 0", "a 1"});
  for (int stop = 1; stop <= 4; ++stop) {
    const auto loans = jobs->subscribe(4, [] {});
    const auto receipt = take_just(*loans, "a 0");
    loans->set_window(0);
    settle(*loans, {receipt, verdict::give_back});
    loans->close();
  }
  const journal& seen = rest();
  EXPECT_THAT(seen.bodies(), ElementsAre("a 1", "a 0"));
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_P(activemq_groups, keep_their_order_through_three_crashes_and_the_fourth_costs_an_attempt) {
  send({"a 0", "a 1"});
  for (int crash = 1; crash <= 4; ++crash) {
    take_just(*jobs->subscribe(8, [] {}), "a 0");
    ASSERT_TRUE(counts(&queue_counts::in_flight, 0));
  }
  const journal& seen = rest();
  EXPECT_THAT(seen.bodies(), ElementsAre("a 1", "a 0"));
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2));
}

TEST_P(activemq_groups, wait_for_a_job_whose_connection_was_lost) {
  send({"a 0", "a 1"});
  proxy link(server.port());
  const auto cut_off = open({.port = link.port()});
  const auto loans = cut_off->subscribe(4, [] {});
  const auto running = take_just(*loans, "a 0");
  link.cut();
  ASSERT_TRUE(counts(&queue_counts::in_flight, 0));
  link.mend();
  ASSERT_TRUE(counts(&queue_counts::in_flight, 1));
  send({"b 0"});
  take_just(*loans, "b 0");
  settle(*loans, {.receipt = running});
  settle(*loans, {.receipt = take_just(*loans, "a 0")});
  take_just(*loans, "a 1");
}

TEST_P(activemq_groups, go_on_without_a_message_that_is_retried_or_deferred) {
  send({"a 0", "a 1", "a 2", "a 3"});
  const auto loans = jobs->subscribe(1, [] {});
  settle(*loans, {take_just(*loans, "a 0"), verdict::retry, 1ms});
  settle(*loans, {take_just(*loans, "a 1"), verdict::give_back, 1s, "busy", true});
  settle(*loans, {.receipt = take_just(*loans, "a 2")});
  settle(*loans, {.receipt = take_just(*loans, "a 3")});
  settle(*loans, {.receipt = take_just(*loans, "a 0", 2)});
  take_just(*loans, "a 1");
}

TEST_F(own_activemq, a_nameless_group_waits_for_its_job_through_a_restart_of_the_broker) {
  send_as_java_does(address, {{.body = "a 0", .key = "a"}, {.body = "a 1", .key = "a"}});
  const auto loans = jobs->subscribe(4, [] {});
  const auto running = take_just(*loans, "a 0");
  own.restart();
  ASSERT_TRUE(counts(&queue_counts::in_flight, 1));
  jobs->push("plain");
  take_just(*loans, "plain");
  settle(*loans, {.receipt = running});
  settle(*loans, {.receipt = take_just(*loans, "a 0")});
  take_just(*loans, "a 1");
}

TEST_F(activemq, a_retry_waits_for_the_message_of_its_key_that_another_worker_runs) {
  jobs->push(message{.body = "first", .key = "k"});
  jobs->push(message{.body = "second", .key = "k"});
  const auto one = jobs->subscribe(1, [] {});
  settle(*one, {take(*one, 1)[0].receipt, verdict::retry});
  EXPECT_EQ(take(*one, 1)[0].content.body, "second");
  jobs->push("plain");
  const auto other = jobs->subscribe(4, [] {});
  EXPECT_EQ(take(*other, 1)[0].content.body, "plain");
  EXPECT_TRUE(has_ready(1));
}

TEST_F(activemq, a_key_arrives_exactly_after_a_delay_a_retry_isolation_and_death) {
  std::string key = " a:b\\c\n'\u20AC ";
  key.insert(1, max_key_size - key.size(), ':');
  jobs->push(message{.body = "job", .key = key, .delay = 1ms});
  const auto loans = jobs->subscribe(1, [] {});
  for (const verdict outcome : {verdict::retry, verdict::give_back, verdict::dead_letter}) {
    const delivery next = take(*loans, 1)[0];
    EXPECT_EQ(next.content.key, key);
    EXPECT_THAT(next.content.headers, IsEmpty());
    EXPECT_TRUE(loans->isolate(next.receipt));
    settle(*loans, {next.receipt, outcome, 1ms, "because", outcome == verdict::give_back});
  }
  ASSERT_TRUE(counts(&queue_counts::dead, 1));
  EXPECT_EQ(dead_letters(*jobs).at(0).content.key, key);
  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(take(*loans, 1)[0].content.key, key);
}

TEST_F(activemq, a_header_named_as_the_group_is_only_a_header) {
  const header_map headers{{"JMSXGroupID", "g"}};
  jobs->push("first", headers);
  jobs->push("second", headers);
  const auto loans = jobs->subscribe(2, [] {});
  for (const delivery& each : take(*loans, 2)) {
    EXPECT_EQ(each.content.headers, headers);
    EXPECT_EQ(each.content.key, "");
  }
}

}  // namespace
}  // namespace millrace::test
