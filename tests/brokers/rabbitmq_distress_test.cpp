// A RabbitMQ that is short of memory, has crashed, or has a queue that does not answer.

#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::Each;
using testing::ElementsAre;

class rabbitmq_alarm : public own_rabbitmq {
 protected:
  void raise_alarm() {
    own.evaluate("rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []})");
  }

  void clear_alarm() { own.evaluate("rabbit_alarm:clear_alarm({resource_limit, memory, node()})"); }

  /// Waits until each of these bodies has been done, once or more.
  testing::AssertionResult has_done(const std::vector<std::string>& bodies) const {
    std::set<std::string> missing(bodies.begin(), bodies.end());
    const bool all = eventually([&] {
      for (const std::string& body : done.bodies()) {
        missing.erase(body);
      }
      return missing.empty();
    });
    return testing::AssertionResult(all) << "not done: " << testing::PrintToString(missing);
  }

  journal done;
};

TEST_F(rabbitmq_alarm, good_jobs_all_run_although_no_crash_or_failure_can_be_recorded) {
  const auto jobs = open();
  jobs->push("orphan");
  take_and_vanish(*jobs);
  const auto bad = push_numbered(*jobs, "bad", 6);
  const auto good = push_numbered(*jobs, "good", 100);
  EXPECT_TRUE(has_ready(107));

  raise_alarm();
  const auto bad_ones_fail_once = [&](const message& next) {
    next.body.starts_with("bad") && next.attempt == 1 ? always_fail(next) : done.add(next);
  };
  running_consumer worker(*jobs, places(2), bad_ones_fail_once, {.backoff = 10ms});
  EXPECT_TRUE(has_done(good));
  EXPECT_TRUE(log.says("is not storing"));

  clear_alarm();
  EXPECT_TRUE(has_done(bad));
  EXPECT_TRUE(has_done({"orphan"}));
  EXPECT_EQ(worker.stop().dead, 0);
}

TEST_F(rabbitmq_alarm, a_stop_does_not_wait_for_it_to_clear_and_loses_nothing) {
  const auto jobs = open();
  const auto bodies = push_numbered(*jobs, "job", 10);
  gate alarmed;
  const auto fail = [&](const message& next) {
    alarmed.pass();
    always_fail(next);
  };
  running_consumer worker(*jobs, places(2, 2), fail, {.backoff = 10ms});
  EXPECT_TRUE(alarmed.holds(2));
  raise_alarm();
  alarmed.open();
  EXPECT_TRUE(log.says("is not storing"));

  const auto asked_at = steady_clock::now();
  worker.stop();
  EXPECT_LT(steady_clock::now() - asked_at, 15s);

  clear_alarm();
  const running_consumer successor(*jobs, places(2), done.recorder());
  EXPECT_TRUE(has_done(bodies));
}

// After a crash, a classic queue flags its whole backlog as redelivered.
TEST_F(own_rabbitmq, a_crash_of_the_broker_costs_no_attempt_and_a_workers_after_it_still_does) {
  const route classic{.query = "type=classic"};
  const std::string never_worked = name + "-never-worked";
  open(classic)->push("before");
  drain(*open(), [](const message&) {});
  const auto bodies = push_numbered(*open(), "job", 100);
  push_numbered(*open_queue(server.address(never_worked, classic)), "job", 100);

  // The broker lists its quorum queues on disk late, and one that is missing never has a leader.
  own.evaluate("[dets:sync(Table) || Table <- dets:all()]");
  own.crash_and_restart();
  for (const std::string& each : {name, never_worked}) {
    SCOPED_TRACE(each);
    journal seen;
    drain(*open_queue(server.address(each), log.options()), seen.recorder(), {}, places(1, 9));
    EXPECT_EQ(seen.bodies(), bodies);
    EXPECT_THAT(seen.attempts(), Each(1));
  }

  const auto jobs = open();
  jobs->push("deadly");
  EXPECT_FALSE(take_and_vanish(*jobs).suspect);
  const delivery again = take_and_vanish(*jobs);
  EXPECT_EQ(again.content.body, "deadly");
  EXPECT_TRUE(again.suspect);
  EXPECT_EQ(again.content.attempt, 2);
}

// Left to itself the broker is late with a few in a hundred, too few to show by crashing it.
TEST_F(own_rabbitmq, a_new_queue_is_committed_on_disk_before_it_takes_a_message) {
  if (!own.control({"version"}).starts_with("3.")) {
    GTEST_SKIP() << "this broker keeps its definitions in Khepri";
  }
  for (int i = 0; i < 120; ++i) {  // At about 160, the broker would begin another log.
    const std::string fresh = fresh_queue_name();
    open_queue(server.address(fresh), log.options())->push("job");
    const std::string on_disk = server.mnesia_log();
    ASSERT_NE(on_disk.find("committed", on_disk.find(fresh)), std::string::npos) << "queue " << i;
  }
  EXPECT_THAT(own.control({"list_queues", "name"}), testing::Not(testing::HasSubstr(".delayed.")));
  EXPECT_THAT(log.lines(), testing::IsEmpty());
}

/// The broker reports a quorum queue that is slow to answer, or has no leader, as empty.
class rabbitmq_silent_queue : public own_rabbitmq {
 protected:
  void suspend(const std::string& queue) { own.evaluate("sys:suspend('%2F_" + queue + "')"); }
  void resume(const std::string& queue) { own.evaluate("sys:resume('%2F_" + queue + "')"); }

  /// How often the clients of a link have named a queue to the broker.
  static std::size_t mentions(const proxy& link, const std::string& queue) {
    std::size_t times = 0;
    for (const std::string& sent : link.transcripts()) {
      for (auto at = sent.find(queue); at != std::string::npos; at = sent.find(queue, at + 1)) {
        ++times;
      }
    }
    return times;
  }
};

TEST_F(rabbitmq_silent_queue, its_count_is_unknown_and_not_zero) {
  const auto jobs = open({.query = "type=quorum"});
  push_numbered(*jobs, "job", 50);
  EXPECT_TRUE(has_ready(50));
  suspend(name);
  EXPECT_EQ(jobs->counts().ready, std::nullopt);
  resume(name);
  EXPECT_TRUE(has_ready(50));
}

TEST_F(rabbitmq_silent_queue, until_empty_waits_for_one_that_holds_another_workers_retry) {
  const auto jobs = open();
  const std::string delay_queue = name + ".delayed.2h";
  jobs->push("retried in under two hours");
  running_consumer other(*jobs, places(1), always_fail, {.backoff = 90min});
  EXPECT_TRUE(counts(&queue_counts::delayed, 1));
  other.stop();

  jobs->push("first");
  proxy tap(server.port());
  const auto tapped = open({.port = tap.port()});
  journal seen;
  gate suspended;
  const auto handle = [&](const message& next) {
    seen.add(next);
    suspended.pass();
  };
  running_consumer worker(*tapped, places(1), handle, {.until_empty = true});
  EXPECT_TRUE(suspended.holds(1));
  suspend(delay_queue);
  const std::size_t earlier = mentions(tap, delay_queue);
  suspended.open();
  ASSERT_TRUE(eventually([&] { return mentions(tap, delay_queue) >= earlier + 5; }))
      << "the worker stopped asking about the delay queue";

  resume(delay_queue);
  jobs->push("the worker is still there");
  EXPECT_TRUE(seen.reaches(2));
  EXPECT_TRUE(other_client.take(delay_queue, [](const amqp_message_t&) {}));
  worker.finish();
  EXPECT_THAT(seen.bodies(), ElementsAre("first", "the worker is still there"));
}

}  // namespace
}  // namespace millrace::test
