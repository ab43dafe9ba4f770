#include "shell.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

using usage = shell;

TEST_F(usage, version_and_help_go_to_standard_output) {
  EXPECT_EQ(run("millrace --version").out, "millrace " MILLRACE_VERSION "\n");
  for (const char* subcommand :
       {"", "run", "completion", "push", "work", "status", "dead", "list", "show", "cancel",
        "promote", "limit", "pause", "resume", "schema"}) {
    const shell_result result = run("millrace "s + subcommand + " --help");
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.out, HasSubstr("Examples:\n")) << subcommand;
  }
}

TEST_F(usage, every_option_is_in_the_man_page_and_the_docs) {
  const std::vector<std::string> options =
      lines_of(run("for use in run push work status 'dead list' list limit; do "
                   "millrace $use --help; done | "
                   "grep -oE -- '--[a-z][a-z-]+' | sort -u")
                   .out);
  ASSERT_GE(options.size(), 20U);
  std::string manual = contents_of(build_path("cli/millrace.1"));
  std::erase(manual, '\\');
  const std::string docs = manual_of_the_command();
  for (const std::string& option : options) {
    EXPECT_NE(manual.find(option), std::string::npos) << option;
    EXPECT_NE(docs.find(option), std::string::npos) << option;
  }
}

TEST_F(usage, a_bad_value_is_refused_by_the_name_of_its_flag) {
  for (const std::string argument : {"--threads=0",
                                     "--threads=-1",
                                     "--threads=many",
                                     "--threads=2.5",
                                     "--queue-capacity=-1",
                                     "--max-attempts=0",
                                     "--max-attempts=99999999999",
                                     "--max-threads=8",
                                     "--timeout=soon",
                                     "--timeout=-1s",
                                     "--timeout=5x",
                                     "--backoff=nan",
                                     "--backoff=1e999",
                                     "--grace=1s2",
                                     "--kill-after=.",
                                     "--max-backoff=s",
                                     "--max-message-size=0",
                                     "--max-message-size=-1",
                                     "--max-message-size=1TB",
                                     "--metrics=9090",
                                     "--metrics=127.0.0.1:99999",
                                     "--password-file=missing",
                                     "--password-file=/dev/null",
                                     "--rate=50",
                                     "--rate=0/s",
                                     "--rate=none",
                                     "--give-up-on=0",
                                     "--give-up-on=65,",
                                     "--busy-on=256",
                                     "--busy-on=75,x",
                                     "--busy-on=",
                                     "--thread=2"}) {
    EXPECT_THAT(refusal("millrace work q --until-empty " + argument + " -- true"),
                HasSubstr(argument.substr(0, argument.find('='))));
  }
  EXPECT_THAT(refusal("millrace push q --header novalue"), HasSubstr("--header"));
  EXPECT_THAT(refusal("millrace push q --null --whole"), HasSubstr("--whole"));
  EXPECT_THAT(refusal("millrace work q --give-up-on 65,75 --busy-on 75 -- true"),
              HasSubstr("exit status 75 is also in --give-up-on"));
  EXPECT_FALSE(exists("q"));
}

TEST_F(usage, a_lease_is_from_a_second_to_a_day_and_only_for_postgresql) {
  for (const char* length : {"0", "999ms", "25h", "999999d"}) {
    EXPECT_THAT(refusal("millrace work q --lease "s + length + " -- true"),
                HasSubstr("--lease: expected a time from 1s to 1d"));
  }
  for (const char* use : {"q --lease 1s", "q --lease 1d", "amqp:// --lease 15s"}) {
    EXPECT_THAT(refusal("millrace work "s + use + " -- true"),
                HasSubstr("--lease: only a queue in PostgreSQL"));
  }
  EXPECT_THAT(refusal("millrace run --lease 5s -- true"), HasSubstr("--lease"));
  EXPECT_FALSE(exists("q"));
}

TEST_F(usage, schema_takes_no_queue_and_prints_sql_or_says_how_to_build_it_in) {
  EXPECT_THAT(refusal("millrace schema q"), HasSubstr("unexpected argument"));
  if (MILLRACE_HAS_POSTGRESQL) {
    EXPECT_THAT(run("millrace schema").out, HasSubstr("CREATE SCHEMA millrace"));
  } else {
    EXPECT_THAT(refusal("millrace schema"), HasSubstr("-DMILLRACE_WITH_POSTGRESQL=ON"));
  }
}

TEST_F(usage, durations_take_units_and_fractions) {
  for (const auto& [typed, meant] : {std::pair{"250ms", "250ms"},
                                     {"1.5s", "1.5s"},
                                     {"3", "3s"},
                                     {"0.5m", "30s"},
                                     {"2h", "2h00m"},
                                     {"999999d", "2562047h47m"}}) {
    const process worker = start("exec millrace work q --grace "s + typed + " -- true");
    ASSERT_TRUE(says(worker, "working on"));
    worker.signal(SIGTERM);
    EXPECT_TRUE(says(worker, "have "s + meant + " to finish")) << worker.errors();
  }
}

TEST_F(usage, an_incomplete_command_line_says_what_is_missing) {
  EXPECT_THAT(refusal("millrace"), HasSubstr("millrace --help"));
  EXPECT_THAT(refusal("millrace wrok q"), HasSubstr("wrok"));
  EXPECT_THAT(refusal("millrace dead"), HasSubstr("millrace dead --help"));
  EXPECT_THAT(refusal("millrace status"), HasSubstr("QUEUE"));
  EXPECT_THAT(refusal("millrace show q"), HasSubstr("ID"));
  EXPECT_THAT(refusal("millrace cancel q"), HasSubstr("ID"));
  EXPECT_THAT(refusal("millrace work q"), HasSubstr("command is required"));
  EXPECT_THAT(refusal("millrace work q --"), HasSubstr("command is required"));
  EXPECT_THAT(refusal("millrace work q gzip {}"), HasSubstr("after --"));
}

}  // namespace
}  // namespace millrace::test
