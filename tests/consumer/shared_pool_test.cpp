// How many places a consumer reserves. The room that it offers its queue is that number.

#include <algorithm>
#include <vector>

#include <gmock/gmock.h>

#include "consumer/memory_queue.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

class a_consumer_on_a_large_pool : public testing::Test {
 protected:
  /// Waits until `done` messages are done in all, and the queue has been found empty since. Returns
  /// the room of each exchange since the last call.
  std::vector<std::size_t> rooms_until(std::size_t done) {
    EXPECT_TRUE(eventually([&] { return a.worker.stats().done == done; }));
    EXPECT_TRUE(jobs.sees_exchanges(1));
    return jobs.with([](auto& now) { return std::exchange(now.rooms, {}); });
  }

  memory_queue jobs;
  gate busy;
  running_consumer a{jobs, places(4, 1024), [this](const message& next) {
                       if (next.body.starts_with("held")) {
                         busy.pass();
                       }
                     }};
};

TEST_F(a_consumer_on_a_large_pool, reserves_few_places_before_it_knows_its_queue) {
  EXPECT_THAT(rooms_until(0), testing::Each(testing::Le(16)));
}

TEST_F(a_consumer_on_a_large_pool, reserves_two_places_for_a_trickle) {
  rooms_until(0);
  for (std::size_t pushed = 1; pushed <= 3; ++pushed) {
    jobs.push("job");
    EXPECT_THAT(rooms_until(pushed), testing::Each(testing::Le(2)));
  }
}

TEST_F(a_consumer_on_a_large_pool, reserves_no_more_than_a_burst_brings) {
  rooms_until(0);
  for (std::size_t bursts = 1; bursts <= 3; ++bursts) {
    push_numbered(jobs, "job", 20);
    EXPECT_THAT(rooms_until(20 * bursts), testing::Each(testing::Le(20)));
  }
}

TEST_F(a_consumer_on_a_large_pool, fills_it_from_a_backlog_in_a_few_exchanges) {
  rooms_until(0);
  push_numbered(jobs, "held", 2000);
  EXPECT_TRUE(a.holds(1028));
  const auto rooms = jobs.snapshot().rooms;
  EXPECT_LE(std::ranges::count_if(rooms, [](std::size_t room) { return room > 1; }), 10);
  busy.open();
}

TEST_F(a_consumer_on_a_large_pool, reserves_one_place_while_the_end_of_a_backlog_is_settled) {
  push_numbered(jobs, "held", 600);
  EXPECT_TRUE(a.holds(600));
  EXPECT_TRUE(jobs.sees_exchanges(1));
  rooms_until(0);
  busy.open();
  EXPECT_THAT(rooms_until(600), testing::Each(1));
}

TEST_F(a_consumer_on_a_large_pool, offers_a_broker_the_whole_window_whatever_it_reserves) {
  rooms_until(0);
  push_numbered(jobs, "job", 100);
  rooms_until(100);
  EXPECT_THAT(jobs.snapshot().windows, testing::ElementsAre(1028));
}

}  // namespace
}  // namespace millrace::test
