#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::ContainsRegex;

class message_commands : public shell {
 protected:
  /// Message 1 is dead, 2 waits for a retry, 3 runs, and 4 waits for the key of 3.
  process start_with_every_state() const {
    write_job(R"(case $1 in
      bad) exit 65;;
      flaky) echo no route >&2; exit 7;;
      *) echo >> started; await never;;
    esac)");
    return start(R"(
      printf 'bad\nflaky\n' | millrace push q
      printf 'stuck\nbehind\n' | millrace push q --key acme
      exec millrace work q --threads 2 --give-up-on 65 --backoff 1h -- ./job {})");
  }

  [[nodiscard]] bool reaches_every_state() const {
    return gets_lines("started", 1) &&
           eventually([&] { return counts() == queue_counts{1, 1, 1, 1}; });
  }

  nlohmann::json json_of(const std::string& arguments) const {
    return nlohmann::json::parse(run("millrace " + arguments + " --json").out);
  }

  std::vector<std::string> listed_ids(const std::string& options) const {
    std::vector<std::string> ids;
    for (const auto& each : json_of("list q " + options)) {
      ids.push_back(each.at("id"));
    }
    return ids;
  }

  std::string host() const { return lines_of(run("uname -n").out).at(0); }
};

TEST_F(message_commands, list_says_where_each_message_is_and_why) {
  const process worker = start_with_every_state();
  ASSERT_TRUE(reaches_every_state());
  EXPECT_THAT(
      lines_of(run("millrace list q").out),
      ElementsAre(
          R"(1      dead       attempt 1  "bad"  last error: exit status 65)",
          ContainsRegex(
              R"(^2 +delayed +attempt 2  "flaky"  due in .*; last error: exit status 7$)"),
          AllOf(ContainsRegex(R"(^3 +in_flight +attempt 1  key "acme"  "stuck"  started .* ago)"),
                ::testing::EndsWith("on " + host() + ", process " + std::to_string(worker.id()))),
          R"(4      ready      attempt 1  key "acme"  "behind"  waits for its key)"));
}

TEST_F(message_commands, list_filters_by_state_and_by_key) {
  const process worker = start_with_every_state();
  ASSERT_TRUE(reaches_every_state());
  EXPECT_THAT(listed_ids("--state dead"), ElementsAre("1"));
  EXPECT_THAT(listed_ids("--state delayed"), ElementsAre("2"));
  EXPECT_THAT(listed_ids("--state in_flight"), ElementsAre("3"));
  EXPECT_THAT(listed_ids("--key acme"), ElementsAre("3", "4"));
  EXPECT_THAT(listed_ids("--key acme --state ready"), ElementsAre("4"));
  EXPECT_EQ(run("millrace list q --key other --json").out, "[]\n");
  EXPECT_THAT(run("millrace list q --key other").err, HasSubstr("no such messages"));
  EXPECT_THAT(refusal("millrace list q --state running"), HasSubstr("in_flight"));
  EXPECT_THAT(refusal("millrace list q --key ''"), HasSubstr("--key"));
}

TEST_F(message_commands, show_gives_a_running_jobs_place_and_a_retried_ones_error) {
  const process worker = start_with_every_state();
  ASSERT_TRUE(reaches_every_state());
  EXPECT_THAT(
      run("millrace show q 3").out,
      AllOf(HasSubstr("id         3\nstate      in_flight\nattempt    1\nkey        \"acme\"\n"),
            HasSubstr("\nstarted    2"),
            HasSubstr("\nworker     " + host() + ", process " + std::to_string(worker.id()))));
  EXPECT_THAT(run("millrace show q 2").out,
              AllOf(ContainsRegex("\ndue +2.*\\(in "),
                    HasSubstr("\nlast error exit status 7\n           | no route\n")));
  EXPECT_THAT(run("millrace show q 4").out, HasSubstr("ready; waits for its key\n"));

  const nlohmann::json running = json_of("show q 3");
  EXPECT_EQ(running.at("host"), host());
  EXPECT_EQ(running.at("process"), worker.id());
  EXPECT_TRUE(running.at("started").is_string());
  const nlohmann::json retried = json_of("show q 2");
  EXPECT_EQ(retried.at("last_error"), "exit status 7\nno route\n");
  EXPECT_TRUE(retried.at("due").is_string());
  EXPECT_EQ(json_of("list q").at(3).at("waits_for_key"), true);
}

TEST_F(message_commands, times_are_local_for_people_and_in_utc_in_json) {
  run("echo a | millrace push q --at 2099-03-01T09:30:00.25Z");
  EXPECT_THAT(run("TZ=EST5 millrace show q 1").out,
              HasSubstr("due        2099-03-01T04:30:00-0500"));
  EXPECT_THAT(run("TZ=EST5 millrace show q 1 --json").out,
              HasSubstr(R"("due":"2099-03-01T09:30:00.25)"));
}

TEST_F(message_commands, any_bytes_are_safe_in_text_and_exact_in_json) {
  open_queue(path("q"))->push({.body = "\033[2J\xFF\n",
                               .headers = {{"h\033", "\033"}},
                               .key = "\033\xFE",
                               .priority = -2,
                               .unique = "\033\xFD"});
  for (const char* use : {"millrace list q", "millrace show q 1"}) {
    EXPECT_THAT(run(use).out, AllOf(HasSubstr("\"\\u001b[2J\uFFFD\\n\""), Not(HasSubstr("\033")),
                                    Not(HasSubstr("\xFE"))));
  }
  nlohmann::json shown = json_of("show q 1");
  EXPECT_EQ(json_of("list q"), nlohmann::json::array({shown}));
  EXPECT_EQ(shown.erase("pushed"), 1U);
  EXPECT_EQ(shown, nlohmann::json::parse(R"({
    "id": "1", "state": "ready", "attempt": 1, "key": "\u001b\ufffd", "key_hex": "1bfe",
    "priority": -2, "unique": "\u001b\ufffd", "unique_hex": "1bfd", "waits_for_key": false,
    "cancelled": false, "started": null, "due": null, "host": null, "process": null,
    "last_error": null, "headers": {"h\u001b": "\u001b"},
    "body": "\u001b[2J\ufffd\n", "body_hex": "1b5b324aff0a"})"));
}

TEST_F(message_commands, list_ends_quietly_with_its_reader_but_reports_a_full_disk) {
  run("seq 20000 | millrace push q");
  for (const char* script : {"millrace list q | head -n 2", "millrace list q --json | head -n 2"}) {
    const shell_result result = run(script);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    EXPECT_EQ(lines_of(result.out).size(), 2U);
  }
  EXPECT_THAT(refusal("millrace list q > /dev/full"), HasSubstr("No space left"));
}

TEST_F(message_commands, cancel_removes_only_those_named) {
  given({"a", "b", "c", "d"});
  EXPECT_EQ(run("millrace cancel q 1 3 1").err, "millrace: 2 messages cancelled\n");
  EXPECT_EQ(run("millrace cancel q --json 4").out, "{\"cancelled\":1}\n");
  EXPECT_THAT(take_bodies(), ElementsAre("b"));
}

TEST_F(message_commands, promote_readies_only_those_named) {
  run("seq 3 | millrace push q --delay 1h");
  EXPECT_EQ(run("millrace promote q 1").err, "millrace: 1 message made ready\n");
  EXPECT_EQ(run("millrace promote q 3 --json").out, "{\"promoted\":1}\n");
  EXPECT_THAT(take_bodies(), ElementsAre("1", "3"));
}

TEST_F(message_commands, an_unknown_or_empty_id_is_named_and_changes_nothing) {
  run("echo a | millrace push q --delay 1h");
  for (const std::string use :
       {"millrace show q ", "millrace cancel q 1 ", "millrace promote q 1 "}) {
    EXPECT_THAT(refusal(use + "99"), HasSubstr("no message 99"));
    EXPECT_THAT(refusal(use + "1x"), HasSubstr("no message 1x"));
    EXPECT_THAT(refusal(use + "''"), HasSubstr("ID: the value is empty"));
  }
  EXPECT_THAT(refusal("millrace show q 1 2"), HasSubstr("unexpected argument \"2\""));
  EXPECT_EQ(counts(), (queue_counts{0, 0, 1, 0}));
}

}  // namespace
}  // namespace millrace::test
