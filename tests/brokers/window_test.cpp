// What a worker holds comes to no harm when its window shrinks or its link is replaced.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <iterator>
#include <string>

#include "brokers/fixture.hpp"
#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using testing::Each;
using testing::UnorderedElementsAreArray;

class held_jobs : public each_broker {
 protected:
  /// Takes one thread from a full pool, in which `long_jobs` go on until all the others are done.
  void expect_work_goes_on_with_one_thread_fewer(std::size_t threads, std::size_t long_jobs) {
    const auto jobs = open();
    auto bodies = push_numbered(*jobs, "long", long_jobs);
    journal seen;
    gate resized;
    gate others_done;
    running_consumer worker(*jobs, places(threads), [&](const message& next) {
      seen.add(next);
      next.body.starts_with("long") ? others_done.pass() : resized.pass();
    });
    EXPECT_TRUE(others_done.holds(long_jobs));
    std::ranges::copy(push_numbered(*jobs, "backlog", 200), std::back_inserter(bodies));
    EXPECT_TRUE(resized.holds(threads - long_jobs));

    worker.pool.resize({.core_threads = 1, .max_threads = threads - 1});
    resized.open();
    EXPECT_TRUE(seen.reaches(bodies.size()));
    std::ranges::copy(push_numbered(*jobs, "later", 200), std::back_inserter(bodies));
    EXPECT_TRUE(seen.reaches(bodies.size()));

    others_done.open();
    worker.stop();
    drain(*jobs, seen.recorder());
    EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
    EXPECT_THAT(seen.attempts(), Each(1));
  }
};

TEST_P(held_jobs, a_message_that_takes_seconds_to_arrive_is_retried_and_runs_alone) {
  open()->push(std::string(1'250'000, 'x'));
  proxy slow(server.port());
  slow.throttle(500'000);
  const auto jobs = open({.port = slow.port()});
  const auto loans = jobs->subscribe(1, [] {});
  settle(*loans, {take(*loans, 1)[0].receipt, verdict::retry, std::chrono::milliseconds(10)});
  const delivery again = take(*loans, 1)[0];
  EXPECT_EQ(again.content.attempt, 2);
  EXPECT_TRUE(loans->isolate(again.receipt));
}

TEST_P(held_jobs, one_long_job_stops_no_other_when_eight_threads_become_seven) {
  expect_work_goes_on_with_one_thread_fewer(8, 1);
}

TEST_P(held_jobs, many_long_jobs_stop_no_other_when_a_large_pool_loses_a_thread) {
  expect_work_goes_on_with_one_thread_fewer(130, 120);
}

TEST_P(held_jobs, a_cut_in_the_workers_own_link_costs_them_no_attempt) {
  const auto bodies = push_numbered(*open(), "job", 4);
  proxy link(server.port());
  const auto jobs = open({.port = link.port()});
  journal seen;
  gate mended;
  running_consumer worker(*jobs, places(4), [&](const message& next) {
    seen.add(next);
    mended.pass();
  });
  EXPECT_TRUE(mended.holds(4));

  link.cut();
  EXPECT_TRUE(log.says("lost"));
  link.mend();
  EXPECT_TRUE(log.says("reconnected"));
  mended.open();
  EXPECT_TRUE(seen.reaches(8));
  worker.stop();

  auto twice = bodies;
  std::ranges::copy(bodies, std::back_inserter(twice));
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(twice));
  EXPECT_THAT(seen.attempts(), Each(1));
  EXPECT_TRUE(has_ready(0));
}

INSTANTIATE_TEST_SUITE_P(on, held_jobs, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
