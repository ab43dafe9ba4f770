#include "consumer/quarantine.hpp"

#include <gmock/gmock.h>

#include <millrace/thread_pool.hpp>

#include "consumer/held_messages.hpp"
#include "consumer/memory_queue.hpp"

namespace millrace::test {
namespace {

using detail::consuming::quarantine;
using testing::ElementsAre;

class a_quarantine : public testing::Test {
 protected:
  a_quarantine() {
    message_list arrived = with_receipts({1, 2});
    suspects.add(arrived, {pool.reserve()});
    suspects.add(arrived, {pool.reserve()});
  }

  /// The receipt of the suspect that is let out, or 0.
  std::uint64_t isolate_next() {
    const auto next = suspects.isolate_next(*loans, finished);
    return next ? next->message.front().result.receipt : 0;
  }

  thread_pool pool{2};
  memory_queue jobs;
  std::unique_ptr<subscription> loans = jobs.subscribe(2, {});
  quarantine suspects;
  message_list finished;
};

TEST_F(a_quarantine, lets_out_one_suspect_at_a_time_and_tells_the_queue_of_each) {
  EXPECT_EQ(isolate_next(), 1);
  EXPECT_EQ(isolate_next(), 0);
  suspects.end_isolation();
  EXPECT_EQ(isolate_next(), 2);
  EXPECT_FALSE(suspects.is_clear());
  suspects.end_isolation();
  EXPECT_TRUE(suspects.is_clear());
  EXPECT_THAT(jobs.snapshot().isolated, ElementsAre(1, 2));
}

TEST_F(a_quarantine, gives_back_a_suspect_that_the_queue_will_not_isolate) {
  jobs.with([](auto& now) { now.refuses_isolation = true; });
  EXPECT_EQ(isolate_next(), 0);
  EXPECT_THAT(receipts_of(finished, verdict::give_back), ElementsAre(1));
  EXPECT_EQ(isolate_next(), 2);
}

TEST_F(a_quarantine, keeps_the_places_of_its_suspects_until_it_gives_them_back) {
  EXPECT_EQ(pool.stats().reserved, 2);
  suspects.give_back_all(finished);
  EXPECT_THAT(receipts_of(finished, verdict::give_back), ElementsAre(1, 2));
  EXPECT_EQ(pool.stats().reserved, 0);
  EXPECT_TRUE(suspects.is_clear());
}

}  // namespace
}  // namespace millrace::test
