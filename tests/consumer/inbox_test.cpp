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
    const auto deadline = std::chrono::steady_clock::now() + limit;
    static_cast<void>(messages.collect(deadline));
    return std::chrono::steady_clock::now() < deadline;
  }

  message_list::iterator start(std::uint64_t receipt) {
    const auto started = messages.start(receipt);
    return started ? *started : throw std::logic_error("it did not start");
  }

  inbox messages;
};

TEST_F(an_inbox, starts_a_message_and_returns_it_once) {
  messages.add(with_receipts({1, 2}));
  const auto started = start(1);
  EXPECT_FALSE(messages.start(1));
  EXPECT_EQ(messages.running(), 1);
  EXPECT_THAT(finished(), IsEmpty());
  messages.finish(started);
  EXPECT_EQ(messages.running(), 0);
  EXPECT_THAT(receipts_of(finished()), ElementsAre(1));
  EXPECT_THAT(finished(), IsEmpty());
}

TEST_F(an_inbox, starts_the_oldest_and_gives_back_the_newest_whichever_task_asks) {
  messages.add(with_receipts({1, 2, 3}));
  EXPECT_EQ(start(2)->result.receipt, 1);
  messages.give_back_one(2);
  messages.give_back_one(1);
  EXPECT_FALSE(messages.start(1));
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(3));
  EXPECT_EQ(start(3)->result.receipt, 2);
}

TEST_F(an_inbox, keeps_a_task_from_a_message_with_a_turn) {
  message_list batch = with_receipts({1, 2, 3});
  batch.front().start_at = batch.back().start_at = std::chrono::steady_clock::now() + 1h;
  messages.add(std::move(batch));
  messages.give_back_one(1);
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(1));
  messages.give_back_one(2);
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(2));
}

TEST_F(an_inbox, matches_each_task_with_a_message_of_its_weight) {
  message_list batch = with_receipts({1, 2, 3});
  for (held_message& each : batch) {
    each.weight = each.result.receipt;
  }
  messages.add(std::move(batch));
  EXPECT_EQ(start(2)->result.receipt, 2);
  messages.give_back_one(2);
  messages.give_back_one(1);
  EXPECT_FALSE(messages.start(1));
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(1));
}

TEST_F(an_inbox, starts_nothing_from_a_busy_answer_until_that_is_collected) {
  messages.add(with_receipts({1, 2}));
  const auto refused = start(1);
  refused->busy_for = 1s;
  messages.finish(refused);
  messages.add(with_receipts({3}));
  EXPECT_FALSE(messages.start(2));
  EXPECT_FALSE(messages.start(3));
  const inbox::events events = messages.collect({});
  EXPECT_TRUE(events.has_busy_answer);
  EXPECT_THAT(receipts_of(events.finished, verdict::give_back), ElementsAre(2, 3));
  messages.add(with_receipts({4}));
  EXPECT_TRUE(messages.start(4));
}

TEST_F(an_inbox, fires_every_token_though_their_callbacks_finish_messages) {
  messages.add(with_receipts({1, 2, 3}));
  const auto first = start(1);
  const auto second = start(2);
  const auto third = start(3);
  first->stop = std::stop_source();
  third->stop = std::stop_source();
  const std::stop_callback on_stop(first->stop.get_token(), [&] { messages.finish(second); });
  messages.interrupt();
  EXPECT_EQ(messages.running(), 2);
  EXPECT_TRUE(third->stop.stop_requested());
}

TEST_F(an_inbox, counts_a_message_as_awaited_from_its_future_to_its_end) {
  messages.add(with_receipts({1, 2}));
  const auto started = start(1);
  messages.free_thread(*started);
  messages.free_thread(*started);
  EXPECT_EQ(messages.collect({}).load.awaited, 1);
  messages.finish(started);
  EXPECT_EQ(messages.collect({}).load.awaited, 0);
  EXPECT_EQ(messages.collect({}).load.unstarted, 1);
}

TEST_F(an_inbox, starts_nothing_after_a_stop) {
  messages.add(with_receipts({1}));
  messages.stop();
  messages.add(with_receipts({2}));
  EXPECT_FALSE(messages.start(1));
  EXPECT_FALSE(messages.start(2));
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
  messages.finish(start(1));
  EXPECT_FALSE(wakes_within(5ms));
  messages.finish(start(2));
  EXPECT_TRUE(wakes_within(timeout));
}

TEST_F(an_inbox, gathers_until_all_have_finished_or_the_time_for_that_is_over) {
  using std::chrono::steady_clock;
  messages.add(with_receipts({1, 2, 3}));
  messages.finish(start(1));
  messages.finish(start(2));
  const auto last = start(3);
  const auto soon = steady_clock::now() + 20ms;
  EXPECT_THAT(receipts_of(messages.collect(soon + 30s, soon).finished), ElementsAre(1, 2));
  EXPECT_GE(steady_clock::now(), soon);

  messages.finish(last);
  const auto late = steady_clock::now() + 30s;
  EXPECT_THAT(receipts_of(messages.collect(late, late).finished), ElementsAre(3));
  EXPECT_LT(steady_clock::now(), late);
}

}  // namespace
}  // namespace millrace::test
