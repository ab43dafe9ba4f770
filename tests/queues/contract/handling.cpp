// The controls as a consumer's handlers meet them.

#include <mutex>

#include "queues/contract/control_contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using testing::ElementsAre;

TEST_P(control_contract, busy_answers_cost_no_attempt_up_to_their_limit_and_keep_the_key) {
  push({{.body = "busy", .key = "k"}, {.body = "next", .key = "k"}});
  journal seen;
  const auto handle = [&](const message& next) {
    seen.add(next);
    if (next.body == "busy") {
      throw retry_after(1ms, "try later");
    }
  };
  drain(*jobs, handle, {.max_attempts = 2, .backoff = {}, .max_deferrals = 2});
  EXPECT_THAT(seen.bodies(), ElementsAre("busy", "busy", "busy", "busy", "next"));
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 1, 1, 2, 1));
  EXPECT_THAT(show("busy").last_error, testing::HasSubstr("try later"));
}

TEST_P(control_contract, a_message_keeps_its_key_and_no_thread_until_its_future_is_ready) {
  push({{.body = "slow", .key = "k"}, {.body = "next", .key = "k"}, {.body = "other"}});
  gate upload;
  journal seen;
  thread_pool io(places(2, 2));
  const auto handle = [&](const message& next) {
    seen.add(next);
    return io.submit([&upload, slow = next.body == "slow"] {
      if (slow) {
        upload.pass();
      }
    });
  };
  running_consumer a(*jobs, places(1, 2), handle, {.until_empty = true});
  EXPECT_TRUE(upload.holds(1) && seen.reaches(2));
  EXPECT_TRUE(eventually([&] { return jobs->counts() == counts(1, 1, 0, 0); }));
  EXPECT_TRUE(show("next").waits_for_key);
  upload.open();
  EXPECT_EQ(a.finish().done, 3);
  EXPECT_THAT(seen.bodies(), ElementsAre("slow", "other", "next"));
}

TEST_P(control_contract, a_cancel_interrupts_the_handler_and_the_next_of_its_key_follows) {
  push({{.body = "stuck", .key = "k"}, {.body = "next", .key = "k"}});
  journal seen;
  const auto handle = [&](const message& next, std::stop_token stop) {
    seen.add(next);
    if (next.body == "stuck") {
      wait_for_interruption(stop);
    }
  };
  running_consumer a(*jobs, places(2), handle, {.until_empty = true});
  ASSERT_TRUE(seen.reaches(1));
  admin.cancel({id("stuck")});
  const consumer_stats stats = a.finish();
  EXPECT_EQ(stats.cancelled, 1);
  EXPECT_EQ(stats.done, 1);
  EXPECT_THAT(seen.bodies(), ElementsAre("stuck", "next"));
  EXPECT_EQ(jobs->counts(), counts(0, 0, 0, 0));
}

TEST_P(control_contract, a_pause_makes_a_consumer_give_back_what_it_has_not_started) {
  push_numbered(*jobs, "job", 3);
  gate busy;
  journal seen;
  const auto handle = [&](const message& next) {
    seen.add(next);
    busy.pass();
  };
  running_consumer a(*jobs, places(1, 2), handle, {.until_empty = true});
  EXPECT_TRUE(busy.holds(1) && a.holds(3));
  admin.pause();
  EXPECT_TRUE(eventually([&] { return jobs->counts() == counts(2, 1, 0, 0); }));
  busy.open();
  EXPECT_TRUE(eventually([&] { return jobs->counts() == counts(2, 0, 0, 0); }));
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0"));
  admin.resume();
  EXPECT_EQ(a.finish().done, 3);
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 1, 1));
}

TEST_P(control_contract, two_consumers_start_no_faster_than_the_rate_that_they_share) {
  admin.limit({.rate = {.starts = 50}});
  push_numbered(*jobs, "job", 10);
  std::mutex mutex;  // Guards starts.
  std::vector<steady_clock::time_point> starts;
  const auto handle = [&](const message&) {
    const std::scoped_lock lock(mutex);
    starts.push_back(steady_clock::now());
  };
  const auto began = steady_clock::now();
  running_consumer a(*jobs, places(4), handle, {.until_empty = true});
  running_consumer b(*jobs, places(4), handle, {.until_empty = true});
  EXPECT_EQ(a.finish().done + b.finish().done, 10);
  auto earliest = began;
  for (const auto start : starts) {
    EXPECT_GE(start, earliest);
    earliest += 20ms;
  }
}

}  // namespace
}  // namespace millrace::test
