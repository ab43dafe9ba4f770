// What goes into a queue comes out, and how a subscription lends it.

#include <set>

#include "queues/contract/contract.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

testing::AssertionResult queue_contract::shows(const queue_counts& wanted) {
  const auto agree = [](auto a, auto b) { return !a || !b || a == b; };
  queue_counts seen;
  const bool reached = eventually([&] {
    seen = jobs->counts();
    return agree(seen.ready, wanted.ready) && agree(seen.in_flight, wanted.in_flight) &&
           agree(seen.delayed, wanted.delayed) && agree(seen.dead, wanted.dead);
  });
  return testing::AssertionResult(reached) << "the queue shows " << seen;
}

namespace {

/// Settles, and waits for one more delivery.
delivery next_after(subscription& loans, std::vector<settlement> settled = {}) {
  std::vector<delivery> batch;
  EXPECT_TRUE(eventually([&] {
    batch = loans.exchange(std::exchange(settled, {}), 1);
    return !batch.empty();
  }));
  return batch.at(0);
}

TEST_P(queue_contract, one_thread_gets_messages_in_the_order_of_their_push) {
  const auto bodies = push_numbered(*jobs, "job", 50);
  EXPECT_TRUE(shows({.ready = 50}));
  journal seen;
  EXPECT_EQ(drain(*jobs, seen.recorder(), {}, places(1, 7)).done, 50);
  EXPECT_EQ(seen.bodies(), bodies);
  EXPECT_THAT(seen.attempts(), testing::Each(1));
  EXPECT_TRUE(shows(nothing));
}

TEST_P(queue_contract, a_body_arrives_byte_for_byte) {
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) {
    every_byte += static_cast<char>(byte);
  }
  const std::vector<std::string> bodies{"", every_byte, "'); DROP TABLE messages; --\r\n\n",
                                        std::string(1 << 20, '\xff')};
  for (const std::string& body : bodies) {
    jobs->push(body);
  }
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(1));
  EXPECT_TRUE(seen.bodies() == bodies);
}

TEST_P(queue_contract, headers_and_the_id_survive_a_retry_a_dead_letter_and_its_revival) {
  const header_map headers{{"tenant", "a:b,c\\d\ne"}, {"city", "Zürich"}, {"blank", ""}};
  jobs->push("parcel", headers);
  journal seen;
  const auto fail = [&](const message& next) {
    seen.add(next);
    throw std::runtime_error("no");
  };
  drain(*jobs, fail, {.max_attempts = 2, .backoff = {}});
  seen.add(dead_letters(*jobs).at(0).content);
  EXPECT_EQ(jobs->retry_dead(), 1);
  drain(*jobs, seen.recorder());

  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2, 2, 1));
  for (const message& each : seen.messages()) {
    EXPECT_EQ(each.body, "parcel");
    EXPECT_THAT(each.headers, IsSupersetOf(headers));
    EXPECT_EQ(each.id, seen.messages().front().id);
  }
}

TEST_P(queue_contract, no_id_is_used_twice_even_after_the_queue_has_been_empty) {
  journal seen;
  for (int round = 0; round < 2; ++round) {
    push_numbered(*jobs, "job", 3);
    drain(*jobs, seen.recorder());
  }
  std::set<std::string> ids;
  for (const message& each : seen.messages()) {
    ids.insert(each.id);
  }
  EXPECT_EQ(ids.size(), 6);
}

TEST_P(queue_contract, a_batch_with_a_message_past_the_size_limit_is_refused_whole) {
  const auto strict = site.open({.max_message_size = 10});
  const std::vector<message> batch{{.body = "fits"}, {.body = std::string(11, 'x')}};
  EXPECT_THAT([&] { strict->push_all(batch); }, ThrowsMessage<queue_error>(HasSubstr("limit")));
  strict->push_all({});
  strict->push("just right");
  journal seen;
  drain(*strict, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("just right"));
}

TEST_P(queue_contract, a_batch_with_megabytes_of_headers_is_refused_whole) {
  const std::vector<message> batch{{.body = "fits"},
                                   {.headers = {{"bulk", std::string(2'000'000, 'x')}}}};
  EXPECT_THAT([&] { jobs->push_all(batch); }, ThrowsMessage<queue_error>(HasSubstr("limit")));
  jobs->push("next");
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("next"));
}

TEST_P(queue_contract, dead_letters_stay_when_listed_and_go_when_purged) {
  const auto bodies = push_numbered(*jobs, "job", 3);
  drain(*jobs, [](const message& next) { throw give_up(next.body); });
  jobs->push("alive");
  for (int listing = 0; listing < 2; ++listing) {
    std::vector<std::string> reasons;
    for (const dead_letter& letter : dead_letters(*jobs)) {
      reasons.push_back(letter.reason);
    }
    EXPECT_THAT(reasons, UnorderedElementsAreArray(bodies));
  }
  EXPECT_EQ(jobs->purge_dead(), 3);
  EXPECT_EQ(jobs->retry_dead(), 0);
  EXPECT_TRUE(shows({.ready = 1, .dead = 0}));
}

TEST_P(queue_contract, a_late_acknowledgement_from_an_earlier_attempt_changes_nothing) {
  jobs->push("job");
  const auto loans = jobs->subscribe(1, [] {});
  const delivery first = next_after(*loans);
  const delivery second = next_after(*loans, {{first.receipt, verdict::retry}});
  EXPECT_EQ(second.content.attempt, 2);
  EXPECT_FALSE(loans->isolate(first.receipt));

  const delivery third = next_after(
      *loans, {{first.receipt, verdict::acknowledge}, {second.receipt, verdict::give_back}});
  EXPECT_EQ(third.content.body, "job");
  EXPECT_EQ(third.content.attempt, 2);

  const settlement done{third.receipt, verdict::acknowledge};
  EXPECT_TRUE(loans->exchange(std::vector{done, done}, 0).empty());
  loans->close();
  EXPECT_TRUE(shows(nothing));
}

TEST_P(queue_contract, a_subscription_holds_no_more_than_its_window_whatever_the_room) {
  push_numbered(*jobs, "job", 10);
  const auto loans = jobs->subscribe(3, [] {});
  std::size_t held = 0;
  EXPECT_TRUE(eventually([&] { return (held += loans->exchange({}, 10).size()) >= 3; }));
  EXPECT_TRUE(shows({.ready = 7, .in_flight = 3}));
  EXPECT_EQ(held + loans->exchange({}, 10).size(), 3);
}

TEST_P(queue_contract, what_a_vanished_subscription_held_comes_back_as_a_suspect) {
  jobs->push("job");
  EXPECT_FALSE(next_after(*jobs->subscribe(1, [] {})).suspect);
  const delivery again = next_after(*jobs->subscribe(1, [] {}));
  EXPECT_TRUE(again.suspect);
  EXPECT_EQ(again.content.attempt, 2);
  EXPECT_EQ(again.defect, "");
}

TEST_P(queue_contract, handlers_may_push_to_their_own_queue) {
  jobs->push("");
  const auto branch = [&](const message& next) {
    if (next.body.size() < 4) {
      jobs->push(next.body + 'l');
      jobs->push(next.body + 'r');
    }
  };
  EXPECT_EQ(drain(*jobs, branch, {}, places(4)).done, 31);
}

}  // namespace
}  // namespace millrace::test
