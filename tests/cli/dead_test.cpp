#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace millrace::test {
namespace {

class dead_letter_commands : public shell {
 protected:
  void given_dead(const std::vector<std::string>& bodies, const std::string& job) const {
    given(bodies);
    write_job(job);
    const shell_result result =
        run("millrace work q --threads 1 --max-attempts 2 --backoff 0 --until-empty -- ./job");
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("millrace dead list q"));
  }
};

TEST_F(dead_letter_commands, a_dead_letter_keeps_the_exit_status_and_the_end_of_standard_error) {
  given_dead({"a"}, "echo beginning >&2; seq 100000 >&2; echo the real cause >&2; exit 42");
  const dead_letter letter = dead_letters().at(0);
  EXPECT_THAT(letter.reason, AllOf(::testing::StartsWith("exit status 42\n"),
                                   ::testing::EndsWith("100000\nthe real cause\n")));
  EXPECT_LT(letter.reason.size(), 4096U);
  EXPECT_EQ(letter.content.attempt, 2U);
}

TEST_F(dead_letter_commands, a_dead_letter_names_the_signal_that_killed_its_job) {
  given_dead({"a"}, "kill -KILL $$");
  EXPECT_EQ(dead_letters().at(0).reason, "killed by signal 9 (Killed)");
}

TEST_F(dead_letter_commands, list_shows_each_safely_for_a_terminal) {
  given_dead({"caf\xC3\xA9", "\033[2J\xFF\n"},
             R"(printf 'no "x" in C:\\\0\033[1m\nat all\n' >&2; exit 3)");
  const std::string reason = "  exit status 3\n  | no \"x\" in C:\\ \\u001b[1m\n  | at all\n";
  EXPECT_EQ(run("millrace dead list q").out,
            "message 1, after 2 attempts: \"caf\xC3\xA9\"\n" + reason +
                "message 2, after 2 attempts: \"\\u001b[2J\uFFFD\\n\"\n" + reason);
}

TEST_F(dead_letter_commands, json_is_valid_and_exact_for_any_bytes) {
  given_dead({"a\0\"b"s, "\xFF\x01z"}, R"(printf '\xfe' >&2; exit 1)");
  EXPECT_EQ(nlohmann::json::parse(run("millrace dead list q --json").out),
            nlohmann::json::parse(R"([
    {"id": "1", "attempts": 2, "reason": "exit status 1\n\ufffd", "headers": {}, "body": "a\u0000\"b"},
    {"id": "2", "attempts": 2, "reason": "exit status 1\n\ufffd", "headers": {},
     "body": "\ufffd\u0001z", "body_hex": "ff017a"}])"));
}

TEST_F(dead_letter_commands, null_prints_the_exact_bodies) {
  given_dead({"a\n", "\xFF"}, "false");
  EXPECT_EQ(run("millrace dead list q --null").out, "a\n\0\xFF\0"s);
}

TEST_F(dead_letter_commands, retry_makes_them_ready_at_their_first_attempt) {
  given_dead({"a", "b"}, "false");
  EXPECT_THAT(run("millrace dead retry q").err, HasSubstr("2 dead letters made ready"));
  expect_untouched(2);
  EXPECT_EQ(run("millrace dead list q --json").out, "[]\n");
}

TEST_F(dead_letter_commands, purge_deletes_them_and_nothing_else) {
  given_dead({"a", "b"}, "false");
  given({"c"});
  EXPECT_THAT(run("millrace status q").out,
              ::testing::StartsWith("ready      1\nin flight  0\ndelayed    0\ndead       2\n"
                                    "oldest     "));
  EXPECT_THAT(run("millrace dead purge q").err, HasSubstr("2 dead letters deleted"));
  EXPECT_EQ(counts(), (queue_counts{1, 0, 0, 0}));
}

TEST_F(dead_letter_commands, retry_and_purge_take_only_the_ids_given) {
  given_dead({"a", "b", "c", "d"}, "false");
  EXPECT_THAT(run("millrace dead retry q 2").err, HasSubstr("1 dead letter made ready"));
  EXPECT_EQ(run("millrace dead purge q 1 4 1 --json").out, "{\"purged\":2}\n");
  EXPECT_THAT(take_bodies(), ElementsAre("b"));
  EXPECT_EQ(run("millrace dead list q --null").out, "c\0"s);
  EXPECT_EQ(run("millrace dead retry q --json").out, "{\"retried\":1}\n");
}

TEST_F(dead_letter_commands, an_empty_or_unknown_id_changes_nothing) {
  given_dead({"a", "b"}, "false");
  for (const std::string use : {"millrace dead retry q ", "millrace dead purge q "}) {
    for (const char* ids : {"''", "1 ''", "'' ''", "-- ''", "[]", "[,]"}) {
      EXPECT_THAT(refusal(use + ids), AllOf(HasSubstr("ID"), HasSubstr("empty")));
    }
    EXPECT_THAT(refusal(use + "{}"), HasSubstr("{}"));
    EXPECT_THAT(refusal(use + "1 99"), HasSubstr("99"));
  }
  EXPECT_EQ(counts(), (queue_counts{0, 0, 0, 2}));
}

TEST_F(dead_letter_commands, retry_says_when_a_unique_value_keeps_one_dead) {
  const shell_result result = run(R"(
    echo a | millrace push q --unique u --key k
    millrace work q --max-attempts 1 --until-empty -- false
    echo b | millrace push q --unique u
    millrace dead retry q && millrace dead list q --json)");
  EXPECT_THAT(result.err, HasSubstr("1 dead letter left: one stays dead while"));
  EXPECT_EQ(nlohmann::json::parse(result.out).at(0).at("key"), "k");
}

TEST_F(dead_letter_commands, older_dead_letters_do_not_fail_a_later_run) {
  given_dead({"a"}, "false");
  given({"b"});
  EXPECT_EQ(run("millrace work q --until-empty -- true").status, 0);
}

TEST_F(dead_letter_commands, looking_at_a_mistyped_queue_does_not_create_it) {
  for (const char* use : {"status", "dead list", "dead retry", "dead purge"}) {
    EXPECT_THAT(refusal("millrace "s + use + " typo.db"), HasSubstr("typo.db"));
  }
  EXPECT_FALSE(exists("typo.db"));
}

}  // namespace
}  // namespace millrace::test
