// With a Java program at the other end of the queue.

#include <array>
#include <map>
#include <set>

#include "queues/contract/loans.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "stomp/activemq_fixture.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::Each;
using testing::HasSubstr;

/// The command that runs JmsClient.java.
std::vector<std::string> jms_client(const broker& server, const std::string& queue,
                                    const std::string& action, std::size_t count = 0) {
  std::string class_path;
  for (const std::string jar : {"activemq-client", "geronimo-j2ee-management-1.1-spec",
                                "geronimo-jms_1.1_spec", "hawtbuf", "slf4j-api", "slf4j-nop"}) {
    class_path += "/usr/share/java/" + jar + ".jar:";
  }
  std::vector<std::string> command{"java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"};
  command.insert(command.end(), {"-cp", class_path, source_path("tests/stomp/JmsClient.java"),
                                 std::to_string(server.port("openwire_port")), server.user(),
                                 server.password(), queue, action, std::to_string(count)});
  return command;
}

std::string output_of(std::vector<std::string> command) {
  process java(std::move(command));
  EXPECT_EQ(java.wait(), 0) << java.errors();
  return java.output();
}

TEST_F(activemq, jms_texts_and_bytes_arrive_intact_and_stay_so_through_retry_and_revival) {
  output_of(jms_client(server, name, "carried"));
  journal seen;
  const auto fail = [&](const message& next) {
    seen.add(next);
    throw std::runtime_error("no");
  };
  drain(*jobs, fail, {.max_attempts = 2, .backoff = 1ms}, places(1));

  const std::string text = "h\u00e9llo \0 \U0001F600"s;
  const std::string bytes = "\0\xC0\x80\n"s;
  EXPECT_THAT(seen.bodies(), testing::UnorderedElementsAre(text, text, bytes, text, text, bytes));
  const header_map properties{{"correlation-id", "order-1"},  {"type", "invoice"},
                              {"reply-to", "/queue/replies"}, {"count", "7"},
                              {"note", "a:b\\c\n\u20AC\r"},   {"trace", std::string(20'000, 't')}};
  for (const message& each : seen.messages()) {
    EXPECT_EQ(each.headers, properties);
  }

  EXPECT_EQ(jobs->retry_dead(), 3);
  const std::string revived = output_of(jms_client(server, name, "describe", 3));
  EXPECT_THAT(revived, testing::ContainsRegex("text intact\n(.*\n)?text intact\n"));
  EXPECT_THAT(revived, HasSubstr("bytes [0, -64, -128, 10]\n"));
}

TEST_F(own_activemq,
       a_jms_kind_that_stomp_cannot_carry_is_kept_whole_by_the_broker_and_never_runs) {
  output_of(jms_client(server, name, "foreign"));
  journal seen;
  EXPECT_EQ(drain(*jobs, seen.recorder(), {}, places(4)).dead, 3);
  EXPECT_THAT(seen.bodies(), testing::ElementsAre("neighbour", "neighbour", "neighbour"));
  EXPECT_EQ(output_of(jms_client(server, "ActiveMQ.DLQ", "describe", 3)),
            "map 42\nobject 44\nstream 43\n");

  EXPECT_EQ(jobs->retry_dead(), 0);
  const auto letters = dead_letters(*jobs);
  EXPECT_EQ(letters.size(), 3);
  EXPECT_THAT(letters, Each(testing::Field(&dead_letter::reason, HasSubstr("ActiveMQ.DLQ"))));
}

TEST_F(activemq, a_java_consumer_sees_key_and_priority_after_a_push_and_after_a_revival) {
  jobs->push(message{.body = "revived", .key = "a:b", .priority = 9});
  drain(*jobs, [](const message&) { throw std::runtime_error("no"); },
        {.max_attempts = 2, .backoff = 1ms});
  EXPECT_EQ(jobs->retry_dead(), 1);
  jobs->push(message{.body = "pushed", .key = "acme", .priority = 1});
  jobs->push("plain");
  EXPECT_EQ(output_of(jms_client(server, name, "controls", 3)), "a:b 9\nacme 5\nnull 4\n");
}

TEST_F(activemq, a_java_producers_groups_run_in_order_and_have_a_key_if_it_repeats_their_name) {
  output_of(jms_client(server, name, "grouped", 3));
  const auto loans = jobs->subscribe(8, [] {});
  for (const std::string number : {" 0", " 1", " 2"}) {
    const auto heads = take(*loans, 2);
    EXPECT_TRUE(counts(&queue_counts::in_flight, 2));
    std::map<std::string, std::string> keys;
    for (const delivery& each : heads) {
      keys[each.content.body] = each.content.key;
      EXPECT_EQ(each.content.priority, 5);
      EXPECT_THAT(each.content.headers, testing::IsEmpty());
      settle(*loans, {.receipt = each.receipt});
    }
    EXPECT_EQ(keys, (decltype(keys){{"a" + number, ""}, {"b" + number, "b"}}));
  }
}

TEST_F(activemq, such_a_kind_among_the_dead_letters_is_not_replaced_by_an_empty_copy) {
  output_of(jms_client(server, name + ".dead", "foreign"));
  const auto refused = testing::ThrowsMessage<queue_error>(HasSubstr("STOMP can't carry"));
  EXPECT_THAT([&] { return dead_letters(*jobs); }, refused);
  EXPECT_THAT([&] { return jobs->retry_dead(); }, refused);
  EXPECT_EQ(output_of(jms_client(server, name + ".dead", "describe", 1)), "map 42\n");
  EXPECT_EQ(jobs->purge_dead(), 5);
}

TEST_F(own_activemq, none_of_2000_jms_messages_is_lost_while_workers_are_killed_and_it_restarts) {
  constexpr std::size_t total = 2000;
  const worker_settings settings{.threads = 4, .queue_capacity = 2};
  std::array<std::unique_ptr<worker_process>, 3> workers;
  for (auto& each : workers) {
    each = std::make_unique<worker_process>(address, settings);
  }
  std::set<std::string> done;
  const auto reaches = [&](std::size_t wanted) {
    return eventually([&] {
      for (const auto& each : workers) {
        const std::vector<std::string> bodies = each->said("done");
        done.insert(bodies.begin(), bodies.end());
      }
      return done.size() >= wanted;
    });
  };

  process producer(jms_client(server, name, "numbers", total));
  for (std::size_t step = 1; step < 20; ++step) {
    ASSERT_TRUE(reaches(step * total / 20)) << done.size() << " done. " << producer.errors();
    auto& victim = workers.at(step % workers.size());
    ASSERT_TRUE(victim->running()) << victim->errors();
    victim->kill();
    ASSERT_TRUE(reaches(0));  // Collects its last words.
    victim = std::make_unique<worker_process>(address, settings);
    if (step == 6) {
      // A worker that can't make its first connection exits, so the restart waits for this one's.
      ASSERT_TRUE(eventually([&] { return !victim->output().empty() || !producer.running(); }));
      own.restart();
    }
  }
  EXPECT_EQ(producer.wait(), 0) << producer.errors();
  EXPECT_TRUE(reaches(total)) << total - done.size() << " were lost";
  EXPECT_EQ(done.size(), total);
  EXPECT_THAT(dead_letters(*jobs), testing::IsEmpty());
}

}  // namespace
}  // namespace millrace::test
