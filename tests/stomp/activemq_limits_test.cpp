// An ActiveMQ that will not take a copy, for lack of space, for its size or for lack of rights.

#include <chrono>
#include <cstddef>
#include <future>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>

#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "stomp/activemq_fixture.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

bool broker_logs(const broker& server, std::string_view words) {
  return eventually([&] { return server.end_of_log().find(words) != std::string::npos; });
}

class activemq_small_store : public own_activemq {
 protected:
  activemq_small_store() : own_activemq({"ACTIVEMQ_SMALL_STORE=true"}) {}

  /// Pushes jobs numbered from 0 until the broker holds one up, and returns how many it confirmed.
  std::size_t fill_the_store() {
    proxy link(server.port());
    const auto pusher = open_queue(server.address(name, {.port = link.port()}));
    std::size_t confirmed = 0;
    auto pushing = std::async(std::launch::async, [&] {
      for (; confirmed < 2000; ++confirmed) {
        pusher->push(std::to_string(confirmed) + std::string(50'000, ' '));
      }
    });
    EXPECT_TRUE(broker_logs(server, "Persistent store is Full"));
    link.cut();
    EXPECT_THROW(pushing.get(), queue_error);
    return confirmed;
  }
};

TEST_F(activemq_small_store, a_full_store_is_drained_although_some_jobs_need_a_retry) {
  const std::size_t pushed = fill_the_store();
  ASSERT_GE(pushed, 100);
  journal done;
  const auto every_tenth_fails_once = [&](const message& next) {
    const std::size_t number = std::stoul(next.body);
    if (number % 10 == 0 && next.attempt == 1) {
      throw std::runtime_error("not yet");
    }
    // The push that was held up may be stored once there is room.
    if (number < pushed) {
      done.add({.body = std::to_string(number)});
    }
  };
  EXPECT_EQ(drain(*open(), every_tenth_fails_once, {.backoff = 10ms}, places(4)).dead, 0);
  const auto numbers = done.bodies();
  EXPECT_EQ(std::set(numbers.begin(), numbers.end()).size(), pushed);
}

class activemq_max_frame_size : public own_activemq {
 protected:
  activemq_max_frame_size() : own_activemq({"ACTIVEMQ_MAX_FRAME_SIZE=1000000"}) {}
};

TEST_F(activemq_max_frame_size, a_message_too_large_to_copy_is_a_whole_dead_letter) {
  const std::string large = counting_text(999'850);  // It fits, but not with the headers of a copy.
  jobs->push(large);
  const auto neighbours = push_numbered(*jobs, "neighbour", 7);
  journal seen;
  const auto fail_the_large_one = [&](const message& next) {
    if (next.body == large) {
      throw std::runtime_error("no");
    }
    seen.add(next);
    EXPECT_TRUE(log.says("maxFrameSize"));
  };
  drain(*open(), fail_the_large_one, {.backoff = 10ms}, places(8));
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(neighbours));
  EXPECT_THAT(seen.attempts(), Each(1));

  for (int listing = 1; listing <= 2; ++listing) {
    const auto letters = dead_letters(*jobs);
    ASSERT_EQ(letters.size(), 1) << "in listing " << listing;
    EXPECT_TRUE(letters[0].content.body == large) << letters[0].content.body.size();
  }
}

class activemq_denied_copy : public own_activemq {
 protected:
  activemq_denied_copy() : own_activemq({"ACTIVEMQ_RESTRICTED=true"}) {}
};

TEST_F(activemq_denied_copy, the_jobs_held_beside_it_run_once_before_the_worker_ends) {
  const auto guarded = open_queue(server.address("guarded.orders"), log.options());
  guarded->push("bad");
  const auto neighbours = push_numbered(*guarded, "neighbour", 7);
  journal seen;
  gate all_running;
  gate denied;
  const auto fail_the_bad_one = [&](const message& next) {
    if (next.body == "bad") {
      all_running.pass();
      throw std::runtime_error("no");
    }
    seen.add(next);
    denied.pass();
  };
  running_consumer worker(*guarded, places(8), fail_the_bad_one);
  EXPECT_TRUE(denied.holds(7));
  all_running.open();
  EXPECT_TRUE(broker_logs(server, "not authorized to write"));
  denied.open();
  EXPECT_THAT([&] { worker.finish(); }, ThrowsMessage<queue_error>(HasSubstr("denied access")));

  // At once, so that a queue which looked empty just after the refusal would show.
  tally kept;
  drain(*guarded, [&](const message& next) { next.body == "bad" ? kept.add() : seen.add(next); });
  EXPECT_EQ(kept.count(), 1);
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(neighbours));
  EXPECT_THAT(seen.attempts(), Each(1));
}

}  // namespace
}  // namespace millrace::test
