#include <nlohmann/json.hpp>

#include "shell.hpp"

namespace millrace::test {
namespace {

using limiting = shell;

TEST_F(limiting, each_limit_is_set_shown_and_lifted_without_touching_the_other) {
  given({});
  EXPECT_EQ(run("millrace limit q").out, "rate none, concurrency none\n");
  EXPECT_EQ(run("millrace limit q --rate 500/5s").out, "rate 500/5s, concurrency none\n");
  EXPECT_EQ(run("millrace limit q --concurrency 4").out, "rate 500/5s, concurrency 4\n");
  EXPECT_EQ(run("millrace limit q --json").out,
            R"({"rate":{"starts":500,"per_seconds":5.0,"burst":1},"concurrency":4})"
            "\n");
  EXPECT_EQ(run("millrace limit q --rate none").out, "rate none, concurrency 4\n");
  EXPECT_EQ(run("millrace limit q --concurrency none --json").out,
            R"({"rate":null,"concurrency":null})"
            "\n");
}

TEST_F(limiting, a_bad_limit_is_refused_before_the_file_is_created) {
  for (const std::string argument : {"--rate=5", "--rate=0/s", "--rate=", "--concurrency=0",
                                     "--concurrency=-1", "--concurrency=all"}) {
    EXPECT_THAT(refusal("millrace limit q " + argument),
                HasSubstr(argument.substr(0, argument.find('='))));
  }
  EXPECT_FALSE(exists("q"));
}

TEST_F(limiting, a_restriction_creates_the_file_and_says_so_even_when_quiet) {
  for (const char* use : {"limit a -q --rate 1/s", "limit b -q --concurrency 1", "pause c -q"}) {
    const shell_result first = run("millrace "s + use);
    EXPECT_EQ(first.status, 0);
    EXPECT_THAT(first.err, HasSubstr("is its name right?"));
    EXPECT_EQ(run("millrace "s + use).err, "");
  }
}

TEST_F(limiting, nothing_else_creates_a_mistyped_file) {
  for (const char* use :
       {"limit typo.db", "limit typo.db --rate none", "resume typo.db", "list typo.db",
        "show typo.db 1", "cancel typo.db 1", "promote typo.db 1", "dead purge typo.db 1"}) {
    EXPECT_THAT(refusal("millrace "s + use), HasSubstr("typo.db"));
  }
  EXPECT_FALSE(exists("typo.db"));
}

TEST_F(limiting, a_broker_is_refused_before_it_is_reached) {
  // With no host, these addresses lead nowhere.
  for (const char* use : {"limit amqp:// --rate 1/s", "limit stomp://", "pause amqp://",
                          "resume stomp://", "list amqp://", "show stomp:// 1", "cancel amqp:// 1",
                          "promote stomp:// 1", "dead retry amqp:// 1", "dead purge stomp:// 1"}) {
    EXPECT_THAT(refusal("millrace "s + use), HasSubstr("share a limit; a queue file can"));
  }
}

TEST_F(limiting, a_worker_says_that_its_queue_is_paused_and_goes_on_when_it_is_resumed) {
  given({"a"});
  EXPECT_EQ(run("millrace pause q --json").out, "{\"paused\":true}\n");
  process worker = start("exec millrace work q --until-empty -- echo {}");
  ASSERT_TRUE(says(worker, "the queue is paused"));
  EXPECT_EQ(counts(), (queue_counts{1, 0, 0, 0}));
  EXPECT_EQ(run("millrace resume q --json").out, "{\"paused\":false}\n");
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_EQ(worker.output(), "a\n");
}

TEST_F(limiting, two_workers_keep_to_one_concurrency) {
  write_job("mkdir busy || exit 1; sleep 0.02; rmdir busy");
  const shell_result result = run(R"(
    millrace limit q --concurrency 1; seq 12 | millrace push q
    work() { millrace work q --threads 3 --max-attempts 1 --until-empty -- ./job; }
    work & work && wait $!)");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(limiting, status_of_an_idle_queue_adds_its_lines_after_the_counts) {
  given({});
  EXPECT_EQ(
      run("millrace status q").out,
      "ready      0\nin flight  0\ndelayed    0\ndead       0\n"
      "oldest     none\npaused     no\nlimits     rate none, concurrency none\nworkers    0\n");
}

TEST_F(limiting, status_gives_the_age_the_pause_the_limits_and_the_live_workers) {
  given({"a", "b"});
  write_job("echo >> started; await never");
  process worker = start("exec millrace work q --threads 1 -- ./job");
  ASSERT_TRUE(gets_lines("started", 1));
  ASSERT_EQ(run("millrace limit q --concurrency 3 && millrace pause q").status, 0);
  EXPECT_THAT(
      run("millrace status q").out,
      AllOf(::testing::ContainsRegex("\noldest +[0-9]"),
            HasSubstr("\npaused     yes\nlimits     rate none, concurrency 3\nworkers    1\n"),
            HasSubstr("process " + std::to_string(worker.id()) + ", holds 1, since 2")));
  const auto shown = nlohmann::json::parse(run("millrace status q --json").out);
  EXPECT_GT(shown.at("oldest_ready_age_seconds").get<double>(), 0);
  EXPECT_EQ(shown.at("paused"), true);
  EXPECT_EQ(shown.at("limits").at("concurrency"), 3);
  EXPECT_EQ(shown.at("workers").at(0).at("process"), worker.id());
  EXPECT_EQ(shown.at("workers").at(0).at("held"), 1);

  worker.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return run("millrace status q").out.ends_with("workers    0\n"); }));
}

}  // namespace
}  // namespace millrace::test
