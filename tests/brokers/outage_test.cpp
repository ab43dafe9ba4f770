// A worker outlasts whatever happens to its broker, or to the link between them.

#include <algorithm>
#include <chrono>
#include <future>
#include <set>
#include <stdexcept>
#include <thread>

#include "brokers/fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;

class outage : public each_broker {
 protected:
  using each_broker::each_broker;

  /// Holds ten of thirty jobs through a loss of the connection, which `disconnect` causes and
  /// repairs. Their acknowledgements are then stale: one that was sent would remove another
  /// message, or be a protocol error.
  void expect_jobs_outlive_their_connection(const route& via, const auto& disconnect) {
    const auto jobs = open(via);
    auto expected_runs = push_numbered(*jobs, "job", 30);
    journal seen;
    std::promise<void> before;
    const auto released = before.get_future().share();
    gate after;
    running_consumer worker(*jobs, places(10), [&](const message& next) {
      const bool early = log.count("reconnected") == 0;
      seen.add(next);
      if (early) {
        released.wait_for(restart_patience);
      } else {
        after.pass();
      }
    });
    ASSERT_TRUE(seen.reaches(10));
    std::ranges::copy(seen.bodies(), std::back_inserter(expected_runs));

    disconnect();
    EXPECT_TRUE(log.says("reconnected"));
    const auto losses = log.count("lost");
    EXPECT_TRUE(has_ready(30)) << "a worker with no free place took more";

    before.set_value();
    EXPECT_TRUE(after.holds(10));
    EXPECT_TRUE(has_ready(20));
    after.open();
    EXPECT_TRUE(seen.reaches(40));
    worker.stop();
    EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(expected_runs));
    EXPECT_TRUE(has_ready(0));
    EXPECT_EQ(log.count("lost"), losses);
  }

  static constexpr auto restart_patience = 170s;

  proxy link{server.port()};
};

class outage_timing : public outage {};

class own_broker_outage : protected broker_owner, public outage {
 protected:
  own_broker_outage() : broker_owner(GetParam()), outage(own) {}
};

TEST_P(outage_timing, a_one_second_heartbeat_holds_while_every_place_is_busy_for_ten) {
  const auto jobs = open({.port = link.port(), .query = "heartbeat=1"});
  auto bodies = push_numbered(*jobs, "job", 6);
  journal seen;
  gate busy;
  running_consumer worker(*jobs, places(3), [&](const message& next) {
    seen.add(next);
    busy.pass();
  });
  EXPECT_TRUE(busy.holds(3));
  std::this_thread::sleep_for(10s);
  jobs->push(bodies.emplace_back("the idle pusher is alive too"));
  busy.open();
  EXPECT_TRUE(seen.reaches(7));
  worker.stop();
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  EXPECT_THAT(log.lines(), IsEmpty());
}

TEST_P(own_broker_outage,
       an_idle_worker_resumes_under_its_bound_after_a_restart_that_its_retry_survives) {
  const auto jobs = open();
  jobs->push("fails once");
  journal seen;
  gate busy;
  const auto handle = [&](const message& next) {
    if (next.body == "fails once" && next.attempt == 1) {
      throw std::runtime_error("not yet");
    }
    next.body == "fails once" ? seen.add(next) : busy.pass();
  };
  running_consumer worker(*jobs, places(3), handle, {.backoff = 8s});
  EXPECT_TRUE(counts(&queue_counts::delayed, 1));

  own.restart();
  EXPECT_TRUE(log.says("reconnected"));
  EXPECT_TRUE(seen.reaches(1));
  push_numbered(*jobs, "job", 10);
  EXPECT_TRUE(busy.holds(3));
  EXPECT_TRUE(has_ready(7));
  busy.open();
}

TEST_P(own_broker_outage, a_busy_worker_resumes_under_its_bound_after_a_restart) {
  expect_jobs_outlive_their_connection({}, [&] { own.restart(); });
}

TEST_P(outage, jobs_that_finish_after_a_cut_link_is_mended_send_no_stale_acknowledgement) {
  expect_jobs_outlive_their_connection({.port = link.port()}, [&] {
    link.cut();
    EXPECT_TRUE(log.says("lost"));
    link.mend();
  });
}

TEST_P(outage_timing, a_link_that_falls_silent_is_noticed_logged_and_replaced) {
  const auto jobs = open({.port = link.port(), .query = "heartbeat=1"});
  journal seen;
  running_consumer worker(*jobs, places(2), seen.recorder());
  jobs->push("before");
  EXPECT_TRUE(eventually([&] { return worker.worker.stats().done == 1; }));

  link.freeze();
  link.mend();
  const auto frozen_at = steady_clock::now();
  EXPECT_TRUE(log.says("lost"));
  EXPECT_LT(steady_clock::now() - frozen_at, 10s);
  EXPECT_EQ(log.count("heartbeat"), 1);
  EXPECT_TRUE(log.says("reconnected"));
  open()->push("after");
  EXPECT_TRUE(eventually([&] { return std::ranges::count(seen.bodies(), "after") == 1; }));
}

TEST_P(outage_timing, attempts_to_reconnect_slow_down_and_a_stop_does_not_wait_for_them) {
  const auto jobs = open({.port = link.port()});
  journal seen;
  running_consumer worker(*jobs, places(1), seen.recorder());
  jobs->push("the consumer is up");
  EXPECT_TRUE(seen.reaches(1));

  const auto cut_at = steady_clock::now();
  link.cut();
  EXPECT_TRUE(log.says("reconnecting", 6));
  EXPECT_GT(steady_clock::now() - cut_at, 1500ms);
  EXPECT_EQ(worker.stop().done, 1);
}

TEST_P(outage, a_push_that_the_broker_never_saw_is_an_error_and_the_next_one_reconnects) {
  const auto jobs = open({.port = link.port(), .query = "heartbeat=1"});
  jobs->push("first");
  link.freeze();
  EXPECT_THROW(jobs->push("into the void"), queue_error);
  link.mend();
  jobs->push("second");
  journal seen;
  drain(*open(), seen.recorder(), {}, places(1));
  EXPECT_THAT(seen.bodies(), ElementsAre("first", "second"));
}

TEST_P(outage, failing_jobs_lose_nothing_however_often_the_link_is_cut) {
  const auto bodies = push_numbered(*open(), "job", 300);
  const auto jobs = open({.port = link.port()});
  journal done;
  tally runs;
  const auto fail_at_first = [&](const message& next) {
    runs.add();
    if (next.attempt == 1) {
      throw std::runtime_error("not yet");
    }
    done.add(next);
  };
  running_consumer worker(*jobs, places(4, 4), fail_at_first,
                          {.max_attempts = 1000, .backoff = 10ms});
  for (std::size_t cuts = 1; cuts <= 4; ++cuts) {
    EXPECT_TRUE(runs.reaches(cuts * 60));
    link.cut();
    link.mend();
  }
  EXPECT_TRUE(eventually([&] {
    const auto finished = done.bodies();
    return std::set(finished.begin(), finished.end()).size() == bodies.size();
  }));
}

INSTANTIATE_TEST_SUITE_P(on, outage, testing::ValuesIn(built_brokers()), broker_name);
INSTANTIATE_TEST_SUITE_P(on, outage_timing, testing::ValuesIn(built_brokers()), broker_name);
INSTANTIATE_TEST_SUITE_P(on, own_broker_outage, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
