#include "command_line/values.hpp"

#include "command_line/due_time.hpp"
#include "command_line/subcommands.hpp"
#include "shell.hpp"
#include "support/scoped_variable.hpp"
#include "text.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class due_dates : public ::testing::Test {
 protected:
  static std::chrono::system_clock::time_point parsed(const std::string& text) {
    return cli::parse_due_date({"--at", text});
  }

  static void expect_refused(const std::string& text, const std::string& cause) {
    EXPECT_THAT([&] { return parsed(text); },
                ::testing::ThrowsMessage<cli::usage_error>(
                    AllOf(HasSubstr("--at"), HasSubstr(text), HasSubstr(cause))));
  }

  static constexpr std::chrono::sys_days march_1{2030y / 3 / 1};

 private:
  scoped_variable central_europe_{"TZ", "CET-1CEST,M3.5.0,M10.5.0/3"};
};

TEST_F(due_dates, take_each_form_of_zone) {
  for (const char* text : {"2030-03-01T09:30Z", "2030-03-01 09:30:00z", "2030-03-01T10:30+01",
                           "2030-03-01T15:00:00+05:30", "2030-03-01 06:00:00 -0330"}) {
    EXPECT_EQ(parsed(text), march_1 + 9h + 30min) << text;
  }
}

TEST_F(due_dates, keep_fractions_of_a_second) {
  EXPECT_EQ(parsed("2030-03-01T00:00:01.25Z"), march_1 + 1250ms);
  EXPECT_EQ(parsed("2030-03-01T00:00:00,000001000000Z"), march_1 + 1us);
}

TEST_F(due_dates, are_local_without_a_zone_in_winter_and_in_summer) {
  EXPECT_EQ(parsed("2030-03-01"), march_1 - 1h);
  EXPECT_EQ(parsed("2030-03-31T01:59:59"), march_1 + (30 * 24h) + 1h - 1s);
  EXPECT_EQ(parsed("2030-03-31T03:00"), march_1 + (30 * 24h) + 1h);
  EXPECT_EQ(parsed("2030-10-27T03:00"), parsed("2030-10-27T02:00Z"));
}

TEST_F(due_dates, that_the_clocks_skip_or_repeat_need_a_zone) {
  expect_refused("2030-03-31T02:30", "does not exist");
  expect_refused("2030-10-27T02:00", "ambiguous");
  expect_refused("2030-10-27T02:59:59", "ambiguous");
  EXPECT_EQ(parsed("2030-10-27T02:30+01:00") - parsed("2030-10-27T02:30+02:00"), 1h);
}

TEST_F(due_dates, that_are_impossible_say_which_part_is) {
  for (const char* text : {"2030-02-29", "2030-04-31", "2030-13-01", "2030-00-10", "2030-01-00"}) {
    expect_refused(text, "no such date");
  }
  for (const char* text : {"2030-03-01T24:01", "2030-03-01T09:60", "2030-03-01T09:30:61"}) {
    expect_refused(text, "time of day");
  }
  expect_refused("2030-03-01T09:30+25:00", "offset");
  EXPECT_EQ(parsed("2032-02-29T00:00Z"), std::chrono::sys_days(2032y / 2 / 29));
}

TEST_F(due_dates, in_another_form_are_refused) {
  for (const char* text : {"", "tomorrow", "09:30", "30-03-01", "2030-3-1", "1900000000",
                           "2030-03-01T", "2030-03-01T09:30 CET", "12030-03-01"}) {
    expect_refused(text, "ISO 8601");
  }
}

TEST_F(due_dates, in_far_years_do_not_overflow) {
  for (const char* text : {"2263-01-01", "2600-01-01T00:00Z", "9999-12-31T23:59:59.999-23:59"}) {
    expect_refused(text, "100 years");
  }
  for (const char* text : {"0000-01-01", "1600-01-01T00:00Z", "1969-12-31T23:59:59Z"}) {
    EXPECT_EQ(parsed(text), std::chrono::system_clock::time_point()) << text;
  }
}

TEST(rates, are_shown_in_a_form_that_could_be_typed) {
  for (const auto& [typed, shown] : {std::pair{"50/s", "50/s"},
                                     {"100/m", "100/min"},
                                     {"100/min", "100/min"},
                                     {"2/h", "2/h"},
                                     {"3/d", "3/d"},
                                     {"10/5s", "10/5s"},
                                     {"10/90", "10/90s"},
                                     {"1/250ms", "1/250ms"},
                                     {"0.5/s", "1/2s"},
                                     {"2.5/s", "1/400ms"},
                                     {"1/0.5ms", "1/0.0005s"}}) {
    EXPECT_EQ(cli::rate_text(cli::parse_rate({"--rate", typed})), shown);
  }
}

TEST(rates, that_make_no_sense_are_quoted_whole) {
  for (const std::string text :
       {"", "50", "50/", "/s", "0/s", "-1/s", "5/0s", "5/-1s", "5/x", "5/s/s", "nan/s", "1e30/s",
        "1e-30/s", "1/999999d", "1.5/999999d"}) {
    EXPECT_THAT([&] { return cli::parse_rate({"--rate", text}); },
                ::testing::ThrowsMessage<cli::usage_error>(HasSubstr('"' + text + '"')));
  }
}

TEST(rates, of_a_worker_have_a_burst_of_ten_milliseconds_worth) {
  for (const auto& [typed, burst] :
       {std::pair{"1/h", 1U}, {"100/s", 1U}, {"101/s", 2U}, {"1/ms", 10U}, {"60000/min", 10U}}) {
    cli::invocation asked;
    const cli::command work = cli::work_command(asked);
    std::ranges::find(work.options, "--rate", &cli::option::name)->set({"--rate", typed});
    EXPECT_EQ(asked.working.rate.burst, burst) << typed;
  }
}

}  // namespace
}  // namespace millrace::test
