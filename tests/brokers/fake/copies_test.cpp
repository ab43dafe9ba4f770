// A broker that will not store a copy.

#include "brokers/counting_text.hpp"
#include "brokers/fake/fixture.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

class fake_copies : public on_fake_broker {};
INSTANTIATE_TEST_SUITE_P(, fake_copies, testing::Bool(), loans_name);

TEST_P(fake_copies, one_for_a_full_main_queue_waits_in_the_delayed_queue) {
  broker.push("job");
  broker.set_faults({.main_capacity = 0});
  const auto loans = broker.subscribe(1, [] {});
  const delivery held = take(*loans, 1)[0];
  loans->set_window(0);
  settle(*loans, {held.receipt, verdict::give_back});
  loans->close();
  EXPECT_EQ(broker.counts(), (queue_counts{0, 0, 1, 0}));
}

TEST_P(fake_copies, a_publisher_that_is_cut_off_costs_nothing) {
  broker.push("bad " + counting_text(20'000));
  push_numbered(broker, "bad", 4);
  broker.set_faults({.hang_ups = 6});
  EXPECT_EQ(drain(broker, fail_bad(), {.max_attempts = 1}).dead, 5);
  EXPECT_EQ(broker.counts(), (queue_counts{0, 0, 0, 5}));
  EXPECT_EQ(broker.deliveries(), 5);
}

TEST_P(fake_copies, a_denial_is_an_error_only_once_the_other_jobs_are_acknowledged) {
  push_numbered(broker, "job", 10);
  broker.set_faults({.denied = true});
  const auto loans = broker.subscribe(4, [] {});
  const auto running = take(*loans, 4);
  settle(*loans, {running[0].receipt, verdict::retry});
  EXPECT_TRUE(log.says("access denied; stopping once the other jobs have ended"));

  for (const delivery& each : std::span(running).subspan(1)) {
    settle(*loans, {.receipt = each.receipt});
  }
  EXPECT_THAT([&] { loans->close(); }, ThrowsMessage<queue_error>(HasSubstr("access denied")));
  EXPECT_TRUE(shows({7, 0, 0, 0}));
  EXPECT_EQ(broker.taken_back(), 1);
  EXPECT_EQ(broker.deliveries(), 4);
}

TEST_P(fake_copies, one_that_is_too_large_is_a_whole_dead_letter_and_can_be_retried) {
  for (const bool silently : {false, true}) {
    SCOPED_TRACE(silently);
    const std::string large = "bad " + counting_text(199'995);
    broker.push(large);
    push_numbered(broker, "good", 7);
    broker.set_faults({.size_limit = 200'000, .hangs_up_on_size = silently});
    drain(broker, fail_bad(), {.backoff = 1ms}, places(8));
    EXPECT_EQ(broker.taken_back(), 0);

    const auto letters = dead_letters(broker);
    ASSERT_EQ(letters.size(), 1);
    EXPECT_TRUE(letters[0].content.body == large);
    EXPECT_THAT(letters[0].reason, HasSubstr("too large for the broker's size_limit"));

    broker.set_faults({.size_limit = 200'000});
    EXPECT_EQ(broker.retry_dead(), 0);
    EXPECT_EQ(dead_letters(broker).size(), 1);
    broker.set_faults({});
    EXPECT_EQ(broker.retry_dead(), 1);
    journal requeued;
    drain(broker, requeued.recorder());
    EXPECT_TRUE(requeued.bodies() == std::vector{large});
    EXPECT_EQ(broker.counts(), nothing);
  }
}

TEST_P(fake_copies, a_letter_in_parts_that_is_revived_is_not_left_dead_when_a_later_one_fails) {
  broker.push("bad " + counting_text(49'995));
  broker.push("bad " + counting_text(49'995));
  broker.set_faults({.size_limit = 50'000});
  drain(broker, fail_bad(), {.max_attempts = 1});
  broker.set_faults({.main_capacity = 1});
  EXPECT_THAT([&] { broker.retry_dead(); }, ThrowsMessage<queue_error>(HasSubstr("is full")));
  EXPECT_EQ(broker.counts().ready, 1);
  EXPECT_EQ(dead_letters(broker).size(), 1);
}

TEST_P(fake_copies, one_that_not_even_parts_can_hold_stops_the_worker_and_names_the_setting) {
  broker.push("bad");
  broker.set_faults({.size_limit = 4});
  EXPECT_THAT([&] { drain(broker, fail_bad()); },
              ThrowsMessage<queue_error>(HasSubstr("size_limit; raise that")));
  EXPECT_TRUE(shows({1, 0, 0, 0}));
}

}  // namespace
}  // namespace millrace::test
