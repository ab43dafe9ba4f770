#include <random>

#include <millrace/detail/queue_counter.hpp>

#include "feeding.hpp"
#include "input/line_reader.hpp"
#include "jobs/job_command.hpp"
#include "json.hpp"
#include "password.hpp"
#include "queue_access.hpp"
#include "shell.hpp"
#include "support/slow_queue.hpp"
#include "worker/progress.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

std::vector<std::string> read_in_pieces(std::string_view input, cli::framing division,
                                        std::size_t piece) {
  std::vector<std::string> events;
  cli::line_reader reader(division, 5, [&](std::string_view body, std::uint64_t line) {
    events.push_back(std::to_string(line) + ':' + std::string(body));
  });
  feed_in_pieces(reader, input, piece, events);
  return events;
}

TEST(line_reader, gives_the_same_messages_however_the_input_arrives) {
  const std::string parts[] = {"a", "bc", " d", "\n", "\r\n", "\n\uFEFF", "\0\0"s};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int round = 0; round < 2000; ++round) {
    std::string input;
    for (auto count = random() % 12; count > 0; --count) {
      input += parts[random() % std::size(parts)];
    }
    for (const auto division : {cli::framing::lines, cli::framing::null, cli::framing::whole}) {
      ASSERT_EQ(read_in_pieces(input, division, 1 + (random() % 3)),
                read_in_pieces(input, division, 1000))
          << ::testing::PrintToString(input);
    }
  }
}

TEST(line_reader, keeps_a_carriage_return_or_a_nul_inside_a_line) {
  EXPECT_THAT(read_in_pieces("a\0b\0c\nd\re\n"s, cli::framing::lines, 1000),
              ElementsAre("1:a\0b\0c"s, "2:d\re"));
}

TEST(line_reader, knows_utf16_from_a_byte_at_a_time) {
  EXPECT_THAT(read_in_pieces("\xFF\xFEx\0\n\0"s, cli::framing::lines, 1),
              ElementsAre(HasSubstr("UTF-16")));
}

TEST(progress_meter, tells_the_time_left_from_the_recent_rate) {
  const std::chrono::steady_clock::time_point start;
  cli::progress_meter meter(start);
  EXPECT_EQ(meter.line({.running = 2, .held = 5}, 95, start + 1s),
            "0 done, 2 running, 98 waiting, 0 failed, 0/s");
  consumer_stats stats{.running = 4, .held = 4, .dead = 1};
  std::string line;
  for (int second = 2; second <= 200; ++second) {
    stats.done += second <= 100 ? 100 : 2;
    line = meter.line(stats, 246, start + std::chrono::seconds(second));
  }
  EXPECT_EQ(line, "10100 done, 4 running, 246 waiting, 1 failed, 2.0/s, 2m05s left");
}

TEST(progress_meter, gives_the_total_of_a_batch_once_it_is_known) {
  const std::chrono::steady_clock::time_point start;
  const consumer_stats stats{.running = 2, .held = 3, .done = 9, .dead = 1};
  EXPECT_EQ(cli::progress_meter(start).batch_line(stats, 30, start + 5s),
            "9 of 30 done, 2 running, 18 waiting, 1 failed, 2.0/s, 10s left");
  EXPECT_EQ(cli::progress_meter(start).batch_line(stats, std::nullopt, start + 5s),
            "9 done, 2 running, ? waiting, 1 failed, 2.0/s");
}

TEST(progress_meter, guesses_nothing_when_the_queue_cannot_count) {
  const std::chrono::steady_clock::time_point start;
  EXPECT_EQ(cli::progress_meter(start).line({.done = 1}, std::nullopt, start + 5s),
            "1 done, 0 running, ? waiting, 0 failed, 12/min");
  EXPECT_EQ(cli::json_text(queue_counts{.ready = 1}),
            R"({"ready":1,"in_flight":null,"delayed":null,"dead":null})");
}

TEST(progress_meter, shows_retries_when_nothing_has_failed_for_good) {
  const std::chrono::steady_clock::time_point start;
  EXPECT_EQ(cli::progress_meter(start).line({.retried = 40}, 20, start + 5s),
            "0 done, 0 running, 20 waiting, 0 failed, 0/s, 40 retried");
}

TEST(progress_meter, shows_deferrals_and_cancellations_last) {
  const std::chrono::steady_clock::time_point start;
  EXPECT_EQ(cli::progress_meter(start).line({.retried = 1, .deferred = 2, .cancelled = 3}, 20,
                                            start + 5s),
            "0 done, 0 running, 20 waiting, 0 failed, 0/s, 1 retried, 2 deferred, 3 cancelled");
}

TEST(quoted_text, has_no_control_that_a_terminal_would_obey) {
  EXPECT_EQ(cli::in_quotes("\033\x7F\xC2\x9B\xC2\xA0\xC4\x9B"),
            "\"\\u001b\\u007f\\u009b\u00A0\u011B\"");
}

TEST(queue_counter, gives_up_on_a_silent_queue_and_never_gives_a_stale_answer) {
  slow_queue source([requests = 0U]() mutable { return ++requests; });
  detail::queue_counter counter(source);
  EXPECT_EQ(counter.read(1ms).counts, queue_counts{});
  EXPECT_TRUE(source.answering.holds(1));
  EXPECT_FALSE(counter.wait_until_idle(1ms));
  source.answering.open();
  EXPECT_EQ(counter.read(timeout).counts.ready, 2U);
  EXPECT_TRUE(counter.wait_until_idle(timeout));
}

TEST(queue_access, takes_an_address_for_a_broker_only_if_it_starts_with_a_scheme) {
  for (const char* address : {"amqp://localhost", "STOMP+SSL://me:not valid@localhost/q"}) {
    EXPECT_TRUE(cli::queue_access{.address = address}.is_broker()) << address;
  }
  for (const char* path : {"my jobs.db", "a:b.db", "./amqp://q", "mirror/http://q", "://q"}) {
    EXPECT_FALSE(cli::queue_access{.address = path}.is_broker()) << path;
  }
}

TEST(queue_access, takes_postgresql_for_neither_a_file_nor_a_broker) {
  for (const char* address : {"postgresql:///db?queue=q", "POSTGRES://me@localhost"}) {
    const cli::queue_access access{.address = address};
    EXPECT_TRUE(access.is_postgres()) << address;
    EXPECT_FALSE(access.is_file() || access.is_broker()) << address;
  }
}

TEST(passwords, are_starred_and_nothing_else_is) {
  EXPECT_EQ(cli::without_password("amqp://me:a:b@c@host:1/v"), "amqp://me:***@host:1/v");
  for (const char* harmless : {"stomp://me@host:61613/q", "stomp://host:61613/q", "a:b@c.db"}) {
    EXPECT_EQ(cli::without_password(harmless), harmless);
  }
}

TEST(passwords, a_variable_that_holds_the_address_is_not_inherited) {
  ::setenv("ORDERS", "amqp://me:guest@host/", 1);
  ::setenv("VISITOR", "guest", 1);
  const std::vector<const char*> kept =
      cli::job_command({"true"}, {":guest@"}).inherited_variables();
  EXPECT_THAT(std::vector<std::string>(kept.begin(), kept.end()),
              AllOf(::testing::Contains("VISITOR=guest"),
                    Not(::testing::Contains(::testing::StartsWith("ORDERS=")))));
}

}  // namespace
}  // namespace millrace::test
