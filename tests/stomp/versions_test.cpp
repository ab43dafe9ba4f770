// What differs between versions of ActiveMQ, and what its errors mean.

#include <atomic>
#include <future>

#include <gmock/gmock.h>

#include "queues/contract/running_consumer.hpp"
#include "queues/stomp/error_frame.hpp"
#include "queues/stomp/text.hpp"
#include "stomp/scripted_server.hpp"

namespace millrace::detail::stomp {
namespace {

using namespace std::string_literals;

struct retried_text {
  std::string seen;  ///< By the handler.
  std::string body;  ///< Of the copy.
  bool is_text = false;
};

/// Has a worker fail a message that a broker of this version sends as `text`.
retried_text retry_on(const std::string& version, const std::string& text) {
  std::atomic<bool> delivered = false;
  std::promise<retried_text> copied;
  test::journal seen;
  const test::scripted_server server(version, [&](const frame& request) {
    std::vector<frame> answers;
    if (request.command == "SEND") {
      copied.set_value({.seen = seen.bodies().at(0),
                        .body = request.body,
                        .is_text = !request.sized || request.header("amq-msg-type") == "text"});
    } else if (request.header("destination") == "/queue/jobs" && !delivered.exchange(true)) {
      header_map headers{
          {"subscription", std::string(request.header("id"))}, {"message-id", "1"}, {"ack", "1"}};
      answers.push_back({"MESSAGE", std::move(headers), text});
    }
    return answers;
  });
  const auto jobs = open_queue(server.address("jobs"));
  const test::running_consumer worker(*jobs, test::places(1), [&](const message& next) {
    seen.add(next);
    throw std::runtime_error("no");
  });
  auto copy = copied.get_future();
  return copy.wait_for(test::timeout) == std::future_status::ready ? copy.get() : retried_text{};
}

TEST(activemq_version, decides_how_a_text_is_encoded) {
  for (const char* older : {"5.9.1", "5.17.2", "5.17.7", "5.18.5", "6.0.1", "6.1.3"}) {
    EXPECT_EQ(encoding_of("ActiveMQ/"s + older), text_encoding::java) << older;
  }
  for (const char* newer :
       {"5.18.6", "5.18.10", "5.19.0", "6.1.4", "6.2.0-SNAPSHOT", "7.0.0", ""}) {
    EXPECT_EQ(encoding_of("ActiveMQ/"s + newer), text_encoding::utf8) << newer;
  }
}

TEST(activemq_version, an_older_one_gets_the_copy_of_a_text_as_java_stores_it) {
  const std::string java = "\xED\xA0\xBD\xED\xB8\x80 \xC0\x80";
  const retried_text copy = retry_on("5.17.2", java);
  EXPECT_EQ(copy.seen, "\U0001F600 \0"s);
  EXPECT_EQ(copy.body, java);
  EXPECT_TRUE(copy.is_text);
}

TEST(activemq_version, a_newer_one_gets_it_in_utf8) {
  for (const char* version : {"5.18.6", "6.1.4"}) {
    for (const std::string& text : {"caf\u00E9 \U0001F600"s, "\U0001F600 \0 ."s}) {
      SCOPED_TRACE(version);
      const retried_text copy = retry_on(version, to_java_text(text));
      EXPECT_EQ(copy.seen, text);
      EXPECT_EQ(copy.body, text);
      EXPECT_TRUE(copy.is_text);
    }
    EXPECT_EQ(retry_on(version, "\U0001F600").body, "\U0001F600");
  }
}

TEST(activemq_statistics, that_are_denied_for_the_queue_alone_do_not_keep_it_from_opening) {
  const test::scripted_server server("5.17.2", [](const frame& request) {
    // Subscriptions are per connection, and each connection has a thread.
    thread_local std::string replies;
    std::vector<frame> answers;
    if (request.command == "SUBSCRIBE") {
      replies = request.header("id");
    } else if (request.header("destination").starts_with("/topic/ActiveMQ.Statistics.Dest")) {
      answers.push_back({"ERROR", {{"message", "User worker is not authorized to write to it"}}});
    } else if (request.command == "SEND") {
      const std::string id(request.header("correlation-id"));
      answers.push_back({"MESSAGE", {{"subscription", replies}, {"correlation-id", id}}, "{}"});
    }
    return answers;
  });
  EXPECT_EQ(open_queue(server.address("jobs"), {.create = false})->counts().ready, 0);
}

error_kind kind_of_error(const std::string& said, const std::string& body = {}) {
  return kind_of({"ERROR", {{"message", said}}, body});
}

TEST(activemq_error, about_a_login_or_a_right_is_a_denial) {
  EXPECT_EQ(kind_of_error("User name [worker] or password is invalid."), error_kind::denied);
  EXPECT_EQ(kind_of_error("User worker is not authorized to write to: queue://jobs.dead"),
            error_kind::denied);
  EXPECT_EQ(kind_of_error("No entry", "java.lang.SecurityException: No entry"), error_kind::denied);
}

TEST(activemq_error, that_only_mentions_a_password_may_pass) {
  for (const char* said : {"Usage Manager Memory Limit reached on queue://password-resets",
                           "FATAL: password authentication failed for user \"store\"",
                           "User Manager stopped while sending to queue://password"}) {
    EXPECT_EQ(kind_of_error(said, "java.io.IOException: "s + said), error_kind::other) << said;
  }
}

}  // namespace
}  // namespace millrace::detail::stomp
