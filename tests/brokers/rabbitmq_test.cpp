// What is particular to RabbitMQ: other people's queues, and the broker's own limits.

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <span>
#include <utility>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::amqp::bytes;
using detail::amqp::number_field;
using detail::amqp::text_field;
using detail::amqp::view;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using testing::UnorderedElementsAreArray;

TEST_F(rabbitmq, a_queue_with_someone_elses_arguments_is_used_as_it_is) {
  other_client.declare(name,
                       {number_field("x-max-priority", 5), number_field("x-message-ttl", 600'000),
                        text_field("x-dead-letter-exchange", "theirs")});
  const auto jobs = open({.query = "type=quorum"});
  jobs->push("routine");
  amqp_basic_properties_t urgent{};
  urgent._flags = AMQP_BASIC_PRIORITY_FLAG;
  urgent.priority = 5;
  other_client.publish(name, "urgent", urgent);
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(1));
  EXPECT_THAT(seen.bodies(), ElementsAre("urgent", "routine"));
}

TEST_F(rabbitmq, a_worker_that_is_short_of_messages_learns_whether_the_broker_has_more) {
  const auto jobs = open();
  const auto loans = jobs->subscribe(1, [] {});
  EXPECT_TRUE(eventually([&] { return loans->why_short() == shortage::empty; }));

  jobs->push_all(std::vector<message>(20'000, {.body = "job"}));
  EXPECT_TRUE(eventually([&] {
    const settlement done{.receipt = take(*loans, 1)[0].receipt};
    return loans->exchange({&done, 1}, 0).empty() && loans->why_short() == shortage::none;
  }));
}

TEST_F(rabbitmq, the_type_in_the_address_is_the_type_of_a_new_queue) {
  open({.query = "type=quorum"});
  // Declaring a queue as a type that it is not is an error.
  EXPECT_NO_THROW(other_client.declare(name, {text_field("x-queue-type", "quorum")}));
}

TEST_F(rabbitmq, a_quorum_queues_delivery_limit_is_not_used_up_by_crashes_or_stops) {
  other_client.declare(name,
                       {text_field("x-queue-type", "quorum"), number_field("x-delivery-limit", 1)});
  const auto jobs = open();
  jobs->push("job");
  for (int round = 0; round < 6; ++round) {
    const auto loans = jobs->subscribe(1, [] {});
    const delivery held = take(*loans, 1)[0];
    if (round % 2 == 0) {
      loans->set_window(0);
      settle(*loans, {held.receipt, verdict::give_back});
      loans->close();
    }
  }
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.attempts(), ElementsAre(4));
}

TEST_F(own_rabbitmq, a_full_queue_refuses_a_push_and_loses_nothing_that_is_given_back) {
  // How long a delay queue waits before it offers a refused message again.
  own.evaluate("application:set_env(rabbit, dead_letter_worker_publisher_confirm_timeout, 500)");
  other_client.declare(
      name, {number_field("x-max-length", 1), text_field("x-overflow", "reject-publish")});
  const auto jobs = open();
  jobs->push("held");
  const auto loans = jobs->subscribe(1, [] {});
  const delivery held = take(*loans, 1)[0];
  jobs->push("fills the queue");
  EXPECT_THAT([&] { jobs->push("one too many"); }, throws_naming("full"));

  loans->set_window(0);
  settle(*loans, {held.receipt, verdict::give_back});
  loans->close();
  EXPECT_TRUE(counts(&queue_counts::delayed, 0)) << "it never fell due while the queue was full";
  EXPECT_TRUE(other_client.take(name, [](const amqp_message_t&) {}));
  EXPECT_TRUE(has_ready(1));
  EXPECT_TRUE(other_client.take(
      name, [](const amqp_message_t& taken) { EXPECT_EQ(view(taken.body), "held"); }));
}

TEST_F(rabbitmq, a_queue_with_a_single_active_consumer_is_worked_by_one_worker_and_then_the_next) {
  other_client.declare(name, {{bytes("x-single-active-consumer"),
                               {.kind = AMQP_FIELD_KIND_BOOLEAN, .value = {.boolean = 1}}}});
  const auto jobs = open();
  journal first_saw;
  journal second_saw;
  running_consumer first(*jobs, places(2), first_saw.recorder());
  jobs->push("the first is active");
  EXPECT_TRUE(first_saw.reaches(1));
  const running_consumer second(*jobs, places(2), second_saw.recorder());
  push_numbered(*jobs, "early", 10);
  EXPECT_TRUE(first_saw.reaches(11));
  first.stop();
  const auto late = push_numbered(*jobs, "late", 10);
  EXPECT_TRUE(second_saw.reaches(10));
  EXPECT_THAT(second_saw.bodies(), UnorderedElementsAreArray(late));
}

TEST_F(rabbitmq, workers_that_start_together_agree_on_the_queues_to_declare) {
  const auto start_a_worker = [&] {
    const auto jobs = open({.query = "type=quorum"});
    jobs->push("job");
    drain(*jobs, always_fail, {.max_attempts = 1});
  };
  std::array<std::future<void>, 4> workers;
  std::ranges::generate(workers, [&] { return std::async(std::launch::async, start_a_worker); });
  std::ranges::for_each(workers, &std::future<void>::get);
  EXPECT_TRUE(counts(&queue_counts::dead, workers.size()));
}

TEST_F(rabbitmq, a_short_delay_does_not_wait_behind_a_long_one) {
  const auto jobs = open();
  push_numbered(*jobs, "job", 2);
  const auto loans = jobs->subscribe(2, [] {});
  std::vector<settlement> retries;
  ASSERT_TRUE(eventually([&] {
    for (const delivery& each : loans->exchange({}, 2)) {
      retries.push_back(
          {each.receipt, verdict::retry, retries.empty() ? interval::forever() : interval(50ms)});
    }
    return retries.size() == 2;
  }));
  std::vector<delivery> back;
  ASSERT_TRUE(
      eventually([&] { return !(back = loans->exchange(std::exchange(retries, {}), 2)).empty(); }));
  EXPECT_EQ(back.at(0).content.body, "job 1");
  EXPECT_TRUE(counts(&queue_counts::delayed, 1));
}

TEST_F(rabbitmq, a_close_loses_none_of_a_burst_of_scattered_acknowledgements) {
  const auto jobs = open({.query = "type=quorum"});
  push_numbered(*jobs, "job", 1000);
  const auto loans = jobs->subscribe(1000, [] {});
  std::vector<settlement> all;
  ASSERT_TRUE(eventually([&] {
    for (const delivery& each : loans->exchange({}, 1000)) {
      all.push_back({each.receipt, verdict::acknowledge});
    }
    return all.size() == 1000;
  }));
  loans->set_window(0);
  EXPECT_TRUE(loans->exchange(std::span(all).subspan(1), 0).empty());
  loans->close();
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0"));
}

TEST_F(rabbitmq, a_window_that_keeps_changing_repeats_nothing_and_ends_exact) {
  const auto jobs = open({.query = "type=quorum"});
  auto bodies = push_numbered(*jobs, "quick", 600);
  journal seen;
  gate busy;
  running_consumer worker(*jobs, places(8), [&](const message& next) {
    next.body.starts_with("quick") ? seen.add(next) : busy.pass();
  });
  for (std::size_t step = 1; step <= 30; ++step) {
    EXPECT_TRUE(seen.reaches(step * 20));
    worker.pool.resize({.core_threads = 1, .max_threads = 1 + step * 7 % 16});
  }
  EXPECT_THAT(seen.bodies(), UnorderedElementsAreArray(bodies));
  worker.pool.resize({.max_threads = 20});
  push_numbered(*jobs, "slow", 30);
  EXPECT_TRUE(busy.holds(20));
  EXPECT_TRUE(has_ready(10));
  busy.open();
}

TEST_F(rabbitmq, dead_letters_outlast_more_listings_than_the_default_delivery_limit) {
  const auto jobs = open();
  jobs->push("job");
  drain(*jobs, always_fail, {.max_attempts = 1});
  for (int listing = 0; listing < 25; ++listing) {
    ASSERT_EQ(dead_letters(*jobs).size(), 1);
  }
}

TEST_F(own_rabbitmq, a_job_that_outlasts_consumer_timeout_is_named_and_not_repeated_without_end) {
  own.evaluate(
      "application:set_env(rabbit, consumer_timeout, 2000), "
      "application:set_env(rabbit, channel_tick_interval, 200)");
  const auto jobs = open();
  jobs->push("endless");
  journal seen;
  const auto outlast = [&](const message& next) {
    seen.add(next);
    EXPECT_TRUE(log.says("consumer_timeout", next.attempt));
  };
  EXPECT_EQ(drain(*jobs, outlast, {.max_attempts = 2}, places(1)).dead, 1);
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2));
  EXPECT_THAT(dead_letters(*jobs).at(0).reason, HasSubstr("consumer_timeout"));
}

TEST_F(own_rabbitmq, a_broker_that_is_short_of_memory_is_still_drained_while_a_retry_waits) {
  const auto jobs = open();
  jobs->push("bad");
  push_numbered(*jobs, "good", 200);
  gate alarmed;
  const auto handle = [&](const message& next) {
    alarmed.pass();
    if (next.body == "bad") {
      always_fail(next);
    }
    EXPECT_TRUE(log.says("no messages for now"));
  };
  running_consumer worker(*jobs, places(2), handle, {.backoff = 1h});
  EXPECT_TRUE(alarmed.holds(2));
  own.evaluate("rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []})");
  alarmed.open();
  EXPECT_TRUE(eventually([&] { return worker.worker.stats().done == 200; }));

  own.evaluate("rabbit_alarm:clear_alarm({resource_limit, memory, node()})");
  EXPECT_TRUE(log.says("taking messages again"));
  EXPECT_TRUE(counts(&queue_counts::delayed, 1));
  EXPECT_EQ(log.count("lost"), 0);
}

TEST_F(rabbitmq, a_deleted_queue_is_named_to_its_worker_and_to_a_pusher) {
  const auto jobs = open();
  journal seen;
  running_consumer worker(*jobs, places(1), seen.recorder());
  jobs->push("the consumer is up");
  EXPECT_TRUE(seen.reaches(1));
  other_client.remove(name);
  const auto names_it = ThrowsMessage<queue_error>(testing::AllOf(
      HasSubstr(name), HasSubstr("deleted"), testing::Not(HasSubstr(server.password()))));
  EXPECT_THAT([&] { worker.finish(); }, names_it);
  EXPECT_THAT([&] { jobs->push("nowhere to go"); }, names_it);
  EXPECT_THAT([&] { return jobs->counts(); }, names_it);
}

TEST_F(rabbitmq, a_message_whose_dead_queue_was_deleted_is_kept_until_there_is_a_new_one) {
  const auto jobs = open();
  jobs->push("job");
  const auto sabotage = [&](const message& next) {
    if (next.attempt == 1) {
      other_client.remove(name + ".dead");
    }
    throw give_up("hopeless");
  };
  drain(*jobs, sabotage);
  EXPECT_EQ(dead_letters(*jobs).at(0).content.body, "job");
}

TEST_F(rabbitmq, looking_at_a_queue_creates_nothing_and_guesses_nothing) {
  const auto look = [&] { return open_queue(server.address(name), {.create = false})->counts(); };
  EXPECT_THAT(look, throws_naming("does not exist"));
  EXPECT_THAT(look, throws_naming("does not exist"));
  other_client.declare(name);
  EXPECT_TRUE(look() == (queue_counts{.ready = 0, .delayed = 0, .dead = 0}));
}

TEST_F(rabbitmq, a_mistake_in_the_address_is_named) {
  std::string elsewhere = server.address(name);
  elsewhere.replace(elsewhere.find("%2F"), 3, "nowhere");
  EXPECT_THAT([&] { return open_queue(elsewhere); }, throws_naming("nowhere"));
  EXPECT_THAT([&] { return open_queue(server.address("")); }, throws_naming("?queue=NAME"));
  EXPECT_THAT([&] { return open_queue(server.address(std::string(250, 'q'))); },
              throws_naming("too long"));
  EXPECT_THAT([&] { return open_queue(server.address("amq.mine")); }, throws_naming("reserved"));
  EXPECT_THAT([&] { open({.query = "type=stream"}); }, throws_naming("classic or quorum"));
}

}  // namespace
}  // namespace millrace::test
