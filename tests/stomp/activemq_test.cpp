// The queue contract on ActiveMQ, and what is particular to that broker.

#include <set>

#include "queues/contract/contract.hpp"
#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "queues/stomp/address.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"
#include "stomp/activemq_fixture.hpp"
#include "support/proxy.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

queue_kind activemq_queue() {
  const broker server(broker_kind::activemq);
  return {.fresh_site = [=] { return queue_site{server.address(fresh_queue_name())}; },
          .clean_up = [=] { show_log_on_failure(server); },
          .moves_in_one_step = false};
}

INSTANTIATE_TEST_SUITE_P(activemq, queue_contract, testing::Values(activemq_queue()));

bool comes_to_show(queue& jobs, const queue_counts& wanted) {
  return eventually([&] { return jobs.counts() == wanted; });
}

void always_give_up(const message&) {
  throw give_up("no");
}

TEST_F(activemq, a_message_that_is_due_is_found_behind_pages_of_those_that_are_not) {
  jobs->push_all(std::vector<message>(700, {.body = "tomorrow", .delay = 24h}));
  jobs->push(message{.body = "soon", .delay = 1ms});
  EXPECT_EQ(take_and_vanish(*jobs).content.body, "soon");
}

class prioritized_activemq : public own_activemq {
 protected:
  prioritized_activemq() : own_activemq({"ACTIVEMQ_PRIORITIZED=true"}) {}
};

TEST_F(prioritized_activemq, serves_the_urgent_first_and_priority_comes_before_the_order_of_a_key) {
  for (const int priority : {-4, 0, 1, 2, -1, 9, 5}) {
    jobs->push(message{.body = std::to_string(priority), .key = "k", .priority = priority});
  }
  journal seen;
  const auto record_and_give_up = [&](const message& next) {
    seen.add(next);
    always_give_up(next);
  };
  drain(*jobs, record_and_give_up, {}, places(1));
  EXPECT_THAT(seen.bodies(), ElementsAre("9", "5", "1", "2", "0", "-1", "-4"));

  jobs->push("plain");
  EXPECT_EQ(jobs->retry_dead(), 7);
  journal again;
  drain(*jobs, again.recorder(), {}, places(1));
  EXPECT_THAT(again.bodies(), ElementsAre("9", "5", "1", "2", "plain", "0", "-1", "-4"));
}

TEST_F(activemq, a_header_stays_text_whatever_its_name_means_to_the_broker) {
  header_map headers{{"destination", "/queue/elsewhere"},
                     {"expires", "1"},
                     {"persistent", "false"},
                     {"priority", "urgent"},
                     {"receipt", "1"},
                     {"transaction", "none"},
                     {"content-length", "0"},
                     {"ack", "forged"},
                     {"browser", "end"},
                     {"redelivered", "true"},
                     {"reply-to", "/temp-queue/a"},
                     {"amq-msg-type", "x"},
                     {"JMSExpiration", "1"},
                     {"AMQ_SCHEDULED_DELAY", "soon"},
                     {"", "nameless"},
                     {"a:b\nc", "\n\nbody\0DISCONNECT\n\n\0"s},
                     {"binary", "\xFF\xC0\x80\xED\xA0\xBD"},
                     {" padded ", " \t "},
                     {"long", std::string(30'000, ':')}};
  for (int i = 0; i < 1200; ++i) {
    headers.emplace("h" + std::to_string(i), "v");
  }
  jobs->push("body", headers);
  journal seen;
  drain(*jobs, [&](const message& next) {
    seen.add(next);
    throw give_up("\0\xFF\r\n"s + std::string(50'000, ':'));
  });
  seen.add(dead_letters(*jobs).at(0).content);
  EXPECT_THAT(seen.bodies(), ElementsAre("body", "body"));
  EXPECT_THAT(seen.attempts(), Each(1));
  for (const message& each : seen.messages()) {
    EXPECT_TRUE(each.headers == headers);
  }
}

TEST_F(own_activemq, a_header_is_unchanged_after_the_broker_has_read_it_back_from_disk) {
  const header_map headers{{"face", "\U0001F600"}, {"\U0001F600", "name"}, {"price", "\u20AC"}};
  jobs->push("job", headers);
  own.restart();
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_EQ(seen.messages().at(0).headers, headers);
}

TEST_F(activemq, a_queue_name_stays_text) {
  const auto odd = open_queue(server.address(name + "%20%C3%A9:%5Cn'%22/x"));
  odd->push("job");
  EXPECT_EQ(odd->counts().ready, 1);
  EXPECT_EQ(drain(*odd, always_give_up).dead, 1);
  EXPECT_TRUE(comes_to_show(*odd, {0, 0, 0, 1}));
}

TEST_F(activemq, a_password_stays_text) {
  const std::string host = "@127.0.0.1:" + std::to_string(server.port());
  open_queue("stomp://awkward:%3A%5Cn%40%20%2F" + server.password() + host + "/" + name)
      ->push("job");
  EXPECT_EQ(jobs->counts().ready, 1);
}

TEST_F(activemq, a_queue_that_does_not_exist_is_an_error_unless_it_may_be_created) {
  EXPECT_THAT([&] { return open_queue(address, {.create = false}); },
              ThrowsMessage<queue_error>(HasSubstr("no queue '" + name)));
  jobs->push("job");
  EXPECT_EQ(open_queue(address, {.create = false})->counts(), (queue_counts{1, 0, 0, 0}));
}

TEST_F(activemq, dead_letters_past_the_brokers_page_size_are_all_listed_in_order_and_revived) {
  const auto bodies = push_numbered(*jobs, "job", 1100);
  drain(*jobs, always_give_up, {}, places(1, 99));
  for (int listing = 0; listing < 2; ++listing) {
    std::vector<std::string> listed;
    jobs->list_dead([&](const dead_letter& each) { listed.push_back(each.content.body); });
    EXPECT_TRUE(listed == bodies) << listed.size();
  }
  // It ends although each letter is back at once.
  const running_consumer gravedigger(*jobs, places(1, 99), always_give_up);
  EXPECT_EQ(jobs->retry_dead(), 1100);
  EXPECT_TRUE(comes_to_show(*jobs, {0, 0, 0, 1100}));
}

TEST_F(activemq, a_delayed_message_outlives_the_worker_that_delayed_it) {
  jobs->push("job");
  {
    running_consumer first(*jobs, places(1), [](const message&) { throw std::runtime_error("no"); },
                           {.backoff = 1500ms});
    ASSERT_TRUE(eventually([&] { return first.worker.stats().retried != 0; }));
    first.stop();
  }
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.attempts(), ElementsAre(testing::Ge(2)));
}

TEST_F(activemq, resizes_and_stops_under_load_cost_no_message_an_attempt_or_a_second_run) {
  const auto bodies = push_numbered(*jobs, "job", 1500);
  journal seen;
  const auto work = [&](const message& next) {
    std::this_thread::sleep_for(1ms);
    seen.add(next);
  };
  for (std::size_t round = 0; round < 5; ++round) {
    running_consumer a(*jobs, places(8), work, {.grace = 1h});
    for (const std::size_t threads : {3U, 12U, 1U, 6U}) {
      EXPECT_TRUE(seen.reaches(std::min(seen.messages().size() + 50, bodies.size())));
      a.pool.resize({.core_threads = 1, .max_threads = threads});
    }
    a.stop();
  }
  drain(*jobs, work, {}, places(8));
  std::vector<std::string> ran = seen.bodies();
  EXPECT_EQ(ran.size(), bodies.size());
  EXPECT_EQ(std::set(ran.begin(), ran.end()).size(), bodies.size());
  EXPECT_THAT(seen.attempts(), Each(1));
}

TEST_F(activemq, a_receipt_from_a_lost_connection_acknowledges_nothing_on_the_next) {
  proxy link(server.port());
  const auto far = open_queue(server.address(name, {.port = link.port()}));
  jobs->push("job");
  const auto loans = far->subscribe(2, [] {});
  const settlement late{take(*loans, 1)[0].receipt, verdict::acknowledge};

  link.cut();
  link.mend();
  const delivery again = take(*loans, 1)[0];
  settle(*loans, late);
  EXPECT_TRUE(loans->isolate(again.receipt));
  loans->close();
  EXPECT_TRUE(comes_to_show(*jobs, {1, 0, 0, 0}));
}

TEST_F(activemq, a_push_outlasts_the_loss_of_an_idle_connection) {
  proxy link(server.port());
  const auto far = open_queue(server.address(name, {.port = link.port()}));
  link.cut();
  link.mend();
  far->push("job");
  EXPECT_EQ(jobs->counts().ready, 1);
}

TEST_F(activemq, the_port_of_another_protocol_is_named_as_such) {
  EXPECT_THAT(
      [&] { return open_queue(server.address(name, {.port = server.port("openwire_port")})); },
      // OpenWire's greeting races with its hanging up on ours.
      ThrowsMessage<queue_error>(
          testing::AnyOf(HasSubstr("not a STOMP frame"), HasSubstr("STOMP port"))));
}

TEST_F(activemq, a_hang_up_without_a_word_points_to_the_login_and_the_port) {
  proxy rude(server.port());
  rude.cut();
  EXPECT_THAT(
      [&] { return open_queue(server.address(name, {.port = rude.port()})); },
      ThrowsMessage<queue_error>(testing::AllOf(HasSubstr("login"), HasSubstr("STOMP port"))));
}

/// A broker of the test's own, with no statistics, that lets nobody write to the queues beside one
/// whose name starts with "guarded.", and has a quota on small.dead.
class restricted_activemq : protected broker_owner, public broker_test {
 protected:
  restricted_activemq()
      : broker_owner(broker_kind::activemq, {"ACTIVEMQ_RESTRICTED=true"}), broker_test(own) {}
};

TEST_F(restricted_activemq, everything_works_without_statistics_and_no_count_is_guessed) {
  const auto jobs = open_queue(server.address("orders"), {.create = false});
  EXPECT_EQ(jobs->counts(), (queue_counts{0, 0, 0, 0}));
  push_numbered(*jobs, "job", 3);
  EXPECT_EQ(jobs->counts(), (queue_counts{.delayed = 0, .dead = 0}));

  const auto fail = [](const message&) { throw std::runtime_error("no"); };
  EXPECT_EQ(drain(*jobs, fail, {.max_attempts = 2, .backoff = 500ms}).dead, 3);
  EXPECT_EQ(jobs->counts(), (queue_counts{.ready = 0, .in_flight = 0, .delayed = 0}));
  EXPECT_EQ(dead_letters(*jobs).size(), 3);
  EXPECT_EQ(jobs->retry_dead(), 3);
  EXPECT_EQ(drain(*jobs, [](const message&) {}).done, 3);
}

TEST_F(restricted_activemq, a_message_whose_copy_is_refused_is_not_acknowledged) {
  for (const unsigned max_attempts : {9U, 1U}) {  // The copy for a retry, then for a dead letter.
    const auto jobs = open_queue(server.address("guarded.q" + std::to_string(max_attempts)));
    jobs->push("job");
    const auto fail = [](const message&) { throw std::runtime_error("no"); };
    EXPECT_THAT([&] { drain(*jobs, fail, {.max_attempts = max_attempts}); },
                ThrowsMessage<queue_error>(HasSubstr("denied access")));
    journal seen;
    drain(*jobs, seen.recorder());
    EXPECT_THAT(seen.bodies(), ElementsAre("job"));
  }
}

TEST_F(restricted_activemq, a_transaction_whose_later_send_is_refused_commits_nothing) {
  using namespace detail::stomp;
  const detail::endpoint target = parse_endpoint(server.address("small"), {});
  const auto jobs = open_queue(server.address("small"));
  const message large{.body = std::string(200'000, 'x')};
  // So long that it is refused well after the receipt of the send before it.
  frame unreadable = first_send({.body = std::string(2'000'000, 'x')}, {.queue = "small.dead"});
  unreadable.headers["amq-msg-type"] = "unknown";  // A refusal that leaves the connection open.

  // Past the quota the store refuses a send, and the STOMP layer refuses one that it can't read.
  const auto expect_original_is_kept = [&](frame first, frame second) {
    jobs->push("original");
    {
      connection link(target, {});
      const stomp_message held(std::move(link.take_some(link.subscribe("/queue/small", 1)).at(0)));
      const auto replace = [&] {
        transaction move(link);
        move.send(std::move(first));
        move.send(std::move(second));
        move.acknowledge(held.ack());
        move.commit();
      };
      EXPECT_THROW(replace(), queue_error);
    }
    // The queue may look empty until the broker has rolled back, so this waits for the message.
    journal seen;
    running_consumer worker(*jobs, places(1), seen.recorder());
    EXPECT_TRUE(seen.reaches(1));
    worker.stop();
    drain(*jobs, seen.recorder());
    EXPECT_THAT(seen.bodies(), ElementsAre("original"));
    EXPECT_EQ(jobs->counts().dead, 0);
  };
  expect_original_is_kept(first_send({}, {.queue = "small.dead"}), std::move(unreadable));
  expect_original_is_kept(first_send(large, {.queue = "small.dead"}),
                          first_send(large, {.queue = "small.dead"}));
}

}  // namespace
}  // namespace millrace::test
