#include "consumer/inbox.hpp"

#include <stdexcept>

#include <gmock/gmock.h>

#include "consumer/held_messages.hpp"
#include "support/signals.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::consuming::inbox;
using testing::ElementsAre;
using testing::IsEmpty;

class an_inbox : public testing::Test {
 protected:
  message_list finished() { return messages.collect({}).finished; }

  /// Whether collect returns before a deadline that is `limit` away.
  bool wakes_within(std::chrono::milliseconds limit) {
    const auto deadline = inbox::clock::now() + limit;
    static_cast<void>(messages.collect(deadline));
    return inbox::clock::now() < deadline;
  }

  inbox messages;
};

TEST_F(an_inbox, starts_the_oldest_message_and_returns_it_once) {
  messages.add(with_receipts({1, 2}));
  message_list started = messages.start_one(0);
  EXPECT_EQ(messages.running(), 1);
  EXPECT_THAT(finished(), IsEmpty());
  messages.finish(std::move(started));
  EXPECT_EQ(messages.running(), 0);
  EXPECT_THAT(receipts_of(finished()), ElementsAre(1));
  EXPECT_THAT(finished(), IsEmpty());
}

TEST_F(an_inbox, gives_back_the_newest_message_for_a_task_that_was_dropped) {
  messages.add(with_receipts({1, 2}));
  messages.give_back_one(0);
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(2));
}

TEST_F(an_inbox, matches_each_task_with_a_message_of_its_own_weight) {
  messages.add({{.result = {.receipt = 1}, .weight = 10},
                {.result = {.receipt = 2}, .weight = 20},
                {.result = {.receipt = 3}, .weight = 30}});
  EXPECT_THAT(receipts_of(messages.start_one(20)), ElementsAre(2));
  EXPECT_THAT(messages.start_one(20), IsEmpty());
  messages.give_back_one(10);
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(1));
}

TEST_F(an_inbox, starts_nothing_after_a_stop) {
  messages.add(with_receipts({1}));
  messages.stop();
  messages.add(with_receipts({2}));
  EXPECT_THAT(messages.start_one(0), IsEmpty());
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(1, 2));
}

TEST_F(an_inbox, keeps_the_time_of_the_first_stop_and_the_first_failure) {
  EXPECT_FALSE(messages.collect({}).stopped_at);
  messages.stop();
  const auto first = messages.collect({}).stopped_at;
  const auto cause = std::make_exception_ptr(std::range_error("first"));
  messages.stop(cause);
  messages.stop(std::make_exception_ptr(std::range_error("second")));
  EXPECT_TRUE(first);
  EXPECT_EQ(messages.collect({}).stopped_at, first);
  EXPECT_EQ(messages.failure(), cause);
}

TEST_F(an_inbox, remembers_a_wake_for_one_collect) {
  messages.wake();
  EXPECT_TRUE(wakes_within(timeout));
  EXPECT_FALSE(wakes_within(5ms));
}

TEST_F(an_inbox, lets_finished_messages_gather_while_more_are_waiting) {
  messages.add(with_receipts({1, 2, 3}));
  messages.finish(messages.start_one(0));
  EXPECT_FALSE(wakes_within(5ms));
  messages.finish(messages.start_one(0));
  EXPECT_TRUE(wakes_within(timeout));
}

}  // namespace
}  // namespace millrace::test
