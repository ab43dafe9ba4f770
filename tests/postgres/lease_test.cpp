// What a worker knows by itself, with no server.

#include "queues/postgres/lease.hpp"

#include <gmock/gmock.h>

#include "queues/postgres/loan_ledger.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::postgres::lease;
using detail::postgres::loan_ledger;
using testing::ElementsAre;

constexpr lease::clock::time_point zero_hour(1h);

TEST(a_workers_lease, begins_a_new_term_only_after_a_lapse_or_a_forfeit) {
  lease held;
  held.renew(zero_hour + 10s, zero_hour);
  const std::uint64_t first = held.term();
  held.renew(zero_hour + 19s, zero_hour + 9s);
  EXPECT_EQ(held.term(), first);
  held.renew(zero_hour + 29s, zero_hour + 19s);
  EXPECT_EQ(held.term(), first + 1);
  held.forfeit();
  held.renew(zero_hour + 30s, zero_hour + 20s);
  EXPECT_EQ(held.term(), first + 2);
}

TEST(a_workers_lease, outlasts_its_session_only_while_the_server_is_down_and_never_its_length) {
  lease held;
  held.renew(zero_hour + 1s, zero_hour);
  held.lose_session(zero_hour);
  EXPECT_EQ(held.end(), zero_hour + 500ms);
  held.excuse(zero_hour + 300ms, zero_hour + 400ms);
  EXPECT_EQ(held.end(), zero_hour + 800ms);
  lease too_late = held;
  too_late.excuse(zero_hour + 700ms, zero_hour + 800ms);
  EXPECT_FALSE(too_late.holds(zero_hour + 800ms));
  held.excuse(zero_hour + 700ms, zero_hour + 700ms);
  EXPECT_EQ(held.end(), zero_hour + 1s);
}

TEST(a_loan_ledger, revokes_each_loan_of_an_earlier_term_once) {
  loan_ledger ledger;
  const std::uint64_t old = ledger.add(1, false, 1);
  const std::uint64_t recent = ledger.add(2, false, 2);
  ledger.revoke_before(2);
  EXPECT_THAT(ledger.take_revoked(), ElementsAre(old));
  ledger.revoke_before(3);
  ledger.reconcile({});
  EXPECT_THAT(ledger.take_revoked(), ElementsAre(recent));
}

TEST(a_loan_ledger, sends_again_only_the_settlements_of_loans_that_the_server_still_has) {
  loan_ledger ledger;
  std::vector<settlement> retries;
  for (const std::int64_t id : {1, 2, 3}) {
    retries.push_back({ledger.add(id, false, 1), verdict::retry});
  }
  const std::uint64_t kept = ledger.add(4, false, 1);
  const std::uint64_t lost = ledger.add(5, false, 1);
  ledger.settle(retries);
  // 2 was settled. So was 3, which the same exchange took again.
  ledger.reconcile(std::vector<loan_ledger::server_loan>{{1, true}, {3, false}, {4, true}});

  std::vector<std::pair<std::int64_t, verdict>> to_send;
  for (const auto& each : ledger.unconfirmed()) {
    to_send.emplace_back(each.id, each.how.outcome);
  }
  using testing::Pair;
  EXPECT_THAT(to_send, ElementsAre(Pair(1, verdict::retry), Pair(3, verdict::give_back)));
  EXPECT_EQ(ledger.id_of(kept), 4);
  EXPECT_THAT(ledger.take_revoked(), ElementsAre(lost));
}

}  // namespace
}  // namespace millrace::test
