// A queue that is open twice at once.

#include "queues/contract/contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_P(queue_contract, an_oversized_message_becomes_a_dead_letter_and_the_next_one_runs) {
  const std::string large(5000, 'x');
  jobs->push(large);
  jobs->push("small");
  journal seen;
  const auto strict = site.open({.max_message_size = 1000});
  EXPECT_EQ(drain(*strict, seen.recorder(), {}, places(1)).dead, 1);
  EXPECT_THAT(seen.bodies(), ElementsAre("small"));
  const dead_letter letter = dead_letters(*jobs).at(0);
  EXPECT_THAT(letter.reason, HasSubstr("too large"));
  EXPECT_TRUE(letter.content.body == large);
}

TEST_P(queue_contract, a_busy_worker_leaves_a_new_message_to_another_and_keeps_its_own) {
  jobs->push("long");
  gate busy;
  running_consumer a(*jobs, places(1), [&](const message&) { busy.pass(); });
  EXPECT_TRUE(busy.holds(1));
  jobs->push("new");

  journal seen;
  const auto other = site.open();
  running_consumer b(*other, places(2), seen.recorder());
  EXPECT_TRUE(seen.reaches(1));
  EXPECT_TRUE(shows({.ready = 0, .in_flight = 1}));
  b.stop();
  busy.open();
  EXPECT_EQ(a.stop().done, 1);
  EXPECT_THAT(seen.bodies(), ElementsAre("new"));
  EXPECT_TRUE(shows(nothing));
}

}  // namespace
}  // namespace millrace::test
