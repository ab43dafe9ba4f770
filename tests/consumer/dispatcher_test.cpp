#include "consumer/dispatcher.hpp"

#include <gmock/gmock.h>

#include "consumer/held_messages.hpp"
#include "consumer/memory_queue.hpp"

namespace millrace::test {
namespace {

using detail::consuming::byte_ledger;
using detail::consuming::dispatcher;
using detail::consuming::handler_runner;
using detail::consuming::inbox;
using detail::consuming::permit_pool;
using detail::consuming::plain_handler;
using testing::ElementsAre;

class a_dispatcher : public testing::Test {
 protected:
  void dispatch(message_list batch) {
    EXPECT_EQ(permits.reserve(batch.size(), 0), batch.size());
    messages.add(std::move(batch));
    messages.start_pending(permits, bytes);
    permits.release_unused();
  }

  /// Lets all that was started finish.
  void collect() {
    pool.wait_idle();
    messages.finish(shared->collect({}).finished);
  }

  message_list finished() {
    collect();
    return messages.take_finished();
  }

  memory_queue jobs;
  std::unique_ptr<subscription> loans = jobs.subscribe(4, {});
  handler_runner runner{plain_handler([](const message&) {})};
  std::shared_ptr<inbox> shared = std::make_shared<inbox>();
  thread_pool pool{{.max_threads = 1, .queue_capacity = 3, .byte_budget = 100}};
  permit_pool permits{pool, [] {}};
  byte_ledger bytes;
  dispatcher messages{shared, runner};
};

TEST_F(a_dispatcher, runs_messages_in_order_and_is_idle_once_they_are_taken) {
  dispatch(with_receipts({1, 2, 3}));
  EXPECT_TRUE(messages.accepts_more());
  collect();
  EXPECT_FALSE(messages.is_idle());
  EXPECT_THAT(receipts_of(messages.take_finished()), ElementsAre(1, 2, 3));
  EXPECT_TRUE(messages.is_idle());
}

TEST_F(a_dispatcher, shows_no_handler_a_message_that_has_its_verdict) {
  message_list batch = with_receipts({1});
  batch.front().result.outcome = verdict::dead_letter;
  dispatch(std::move(batch));
  EXPECT_THAT(receipts_of(finished(), verdict::dead_letter), ElementsAre(1));
  EXPECT_EQ(pool.stats().offered, 0);
}

TEST_F(a_dispatcher, starts_a_suspect_only_after_the_others_are_settled) {
  message_list batch = with_receipts({1, 2});
  batch.front().runs_alone = true;
  dispatch(std::move(batch));
  EXPECT_FALSE(messages.accepts_more());
  collect();
  messages.start_suspect(*loans);
  EXPECT_THAT(receipts_of(finished()), ElementsAre(2));
  messages.start_suspect(*loans);
  EXPECT_FALSE(messages.accepts_more());
  EXPECT_THAT(receipts_of(finished()), ElementsAre(1));
  EXPECT_TRUE(messages.accepts_more());
}

TEST_F(a_dispatcher, starts_nothing_beside_a_suspect) {
  dispatch(a_suspect(1));
  messages.start_suspect(*loans);
  dispatch(with_receipts({2}));
  EXPECT_THAT(receipts_of(finished()), ElementsAre(1));
  messages.give_back_unstarted();
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), ElementsAre(2));
}

TEST_F(a_dispatcher, requests_bytes_only_when_its_own_messages_are_not_in_the_way) {
  bytes.set_budget(100);
  message_list batch = with_receipts({1, 2});
  for (held_message& each : batch) {
    each.content.body.resize(60);
    bytes.add(each);
  }
  batch.front().runs_alone = true;
  dispatch(std::move(batch));
  EXPECT_EQ(messages.weight_to_request(bytes), std::nullopt);

  messages.start_suspect(*loans);
  bytes.remove(finished().front());
  const permit other = pool.reserve({.weight = 50});
  messages.start_pending(permits, bytes);
  EXPECT_FALSE(messages.accepts_more());
  EXPECT_EQ(messages.weight_to_request(bytes), 60);
}

TEST_F(a_dispatcher, stops_and_gives_back_the_batch_if_the_pool_has_shut_down) {
  EXPECT_EQ(permits.reserve(2, 0), 2);
  pool.shutdown();
  messages.add(with_receipts({1, 2}));
  messages.start_pending(permits, bytes);
  EXPECT_THAT(receipts_of(finished(), verdict::give_back), testing::UnorderedElementsAre(1, 2));
  EXPECT_TRUE(shared->collect({}).stopped_at);
}

}  // namespace
}  // namespace millrace::test
