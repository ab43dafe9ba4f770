#include <nlohmann/json.hpp>

#include "command_line/subcommands.hpp"
#include "run/backlog.hpp"
#include "shell.hpp"

namespace millrace::test {
namespace {

using running = shell;

std::vector<nlohmann::json> json_lines_of(const std::string& text) {
  std::vector<nlohmann::json> objects;
  for (const std::string& line : lines_of(text)) {
    objects.push_back(nlohmann::json::parse(line));
  }
  return objects;
}

TEST_F(running, passes_each_line_as_the_last_argument_and_leaves_no_file) {
  const shell_result result =
      run("millrace run -q --threads 1 -- printf '<%s>'; ls -A", "a b\r\n\n$(c) '{}'\na b");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "<a b><$(c) '{}'><a b>");
  EXPECT_EQ(result.err, "");
}

TEST_F(running, with_no_input_runs_nothing_and_succeeds) {
  EXPECT_EQ(run("millrace run -- touch ran").status, 0);
  EXPECT_FALSE(exists("ran"));
}

TEST_F(running, starts_on_the_first_line) {
  EXPECT_EQ(run("{ echo one; await one; echo two; } | millrace run -- touch").status, 0);
  EXPECT_TRUE(exists("two"));
}

TEST_F(running, holds_back_an_endless_producer) {
  write_job("echo >>started; await never");
  const process runner = start(R"(exec millrace run --threads 2 --grace 0 -- ./job < <(
    python3 -c '
import os, select
count = 0
while select.select([], [1], [], 2)[1] or not os.path.exists("started"):
    count += os.write(1, b"a line of input\n" * 256) // 16
print(count, file=open("written", "w"))'))");
  ASSERT_TRUE(gets_lines("written", 1));
  EXPECT_GT(std::stoul(file("written")), cli::backlog::most_jobs);
  EXPECT_LT(std::stoul(file("written")), 2 * cli::backlog::most_jobs);
}

TEST_F(running, gives_a_job_an_empty_input_unless_it_is_asked_for_the_body) {
  EXPECT_EQ(run("millrace run -q -- sh -c 'cat; echo $#' sh", "a\n").out, "1\n");
  const shell_result asked = run("millrace run -q --stdin -- sh -c 'cat; echo $#' sh", "a\n");
  EXPECT_EQ(asked.out, "a0\n");
  EXPECT_EQ(asked.err, "");
}

TEST_F(running, tries_once_and_ends_with_a_list_of_what_failed) {
  write_job("echo $1 >>tried; [[ $1 == good ]] || exit 7");
  const shell_result result = run("millrace run -q -- ./job", "good\n\nbad\nworse\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(lines_of(file("tried")).size(), 3U);
  EXPECT_THAT(result.err,
              ::testing::ContainsRegex(
                  R"(2 jobs failed:.*line 3 \("bad"\): exit status 7.*line 4 \("worse)"));
  EXPECT_THAT(result.err, Not(HasSubstr("dead letter")));
}

TEST_F(running, lists_a_hundred_failures_and_counts_the_rest) {
  EXPECT_THAT(run("seq 103 | millrace run -- false").err,
              AllOf(HasSubstr("103 jobs failed"), HasSubstr("and 3 more")));
}

TEST_F(running, takes_the_options_of_push_and_work) {
  write_job(
      "echo $MILLRACE_MESSAGE_ID $MILLRACE_ATTEMPT $MILLRACE_KEY ${!MILLRACE_HEADER_*}\n"
      "((MILLRACE_ATTEMPT == 2))");
  EXPECT_EQ(run("printf 'a\\0b\\0' >in; millrace run in -0 --key k --header kind=x --priority 2 "
                "--delay 1ms --max-attempts 2 --backoff 1ms --until-empty --no-sync -- ./job")
                .out,
            "1 1 k MILLRACE_HEADER_KIND\n1 2 k MILLRACE_HEADER_KIND\n"
            "2 1 k MILLRACE_HEADER_KIND\n2 2 k MILLRACE_HEADER_KIND\n");
}

TEST(run_options, a_delay_is_one_time_for_all_jobs_however_late_they_are_read) {
  cli::invocation asked;
  const cli::command run = cli::run_command(asked);
  std::ranges::find(run.options, "--delay", &cli::option::name)->set({"--delay", "1h"});
  run.program->emplace_back("true");
  const auto before = std::chrono::system_clock::now();
  run.finish();
  const message& model = asked.running.input.model;
  EXPECT_EQ(model.delay, interval());
  EXPECT_GE(model.at, before + std::chrono::hours(1));
  EXPECT_LE(model.at, std::chrono::system_clock::now() + std::chrono::hours(1));
}

TEST_F(running, exits_with_the_signal_that_stopped_it_while_it_waited_for_input) {
  for (const int signal : {SIGTERM, SIGHUP}) {
    process runner = start(
        "rm -f in; mkfifo in; exec 3<>in; echo a >&3; "
        "exec millrace run --no-group -- sh -c 'echo started >&2' <&3");
    ASSERT_TRUE(says(runner, "started"));
    runner.signal(signal);
    EXPECT_EQ(runner.wait(), 128 + signal);
    EXPECT_THAT(runner.errors(), HasSubstr("stopped with"));
  }
}

// Ctrl-C reaches the producer too, whose output then ends wherever its buffer did.
TEST_F(running, half_a_line_from_a_producer_that_a_signal_cut_off_is_no_job) {
  const std::string cut_off = R"( <in & exec 3>in
    printf 'whole\nhal' >&3; $ready; kill -STOP $!; kill -TERM $!; exec 3>&-; kill -CONT $!; wait $!)";
  EXPECT_EQ(run("mkfifo in; ready='await whole'; millrace run -- touch" + cut_off).status, 143);
  EXPECT_FALSE(exists("hal"));
  EXPECT_EQ(run("ready='await q'; millrace push q" + cut_off).status, 143);
  EXPECT_THAT(take_bodies(), Not(::testing::Contains("hal")));
}

TEST_F(running, finishes_what_comes_before_bad_input_and_says_where_to_resume) {
  const std::string input = "{\"n\":1}\n{\"n\":2}\n{oops\n{\"n\":4}\n";
  const std::string command = " -k -- echo {seq} {field.n}";
  const shell_result first = run("millrace run --jsonl" + command, input);
  EXPECT_EQ(first.status, 2);
  EXPECT_EQ(first.out, "1 1\n2 2\n");
  EXPECT_THAT(first.err, AllOf(HasSubstr("line 3 is not valid JSON"), HasSubstr("--from-line 3")));
  EXPECT_EQ(run("millrace run --jsonl --from-line 4" + command, input).out, "4 4\n");
}

TEST_F(running, a_missing_program_or_input_is_an_error_before_any_state_is_made) {
  EXPECT_THAT(refusal("millrace run --state s -- no-such-program", "a\n"), HasSubstr("PATH"));
  EXPECT_THAT(refusal("millrace run nothing --state s -- true"), HasSubstr("can't read nothing"));
  EXPECT_THAT(refusal("millrace run gzip"), HasSubstr("after --"));
  EXPECT_FALSE(exists("s"));
}

TEST_F(running, writes_to_no_file_that_it_needs_for_something_else) {
  for (const char* options :
       {"in --job-log in", "--job-log ./in <in", "in --state in", "in --state s --job-log ./s"}) {
    EXPECT_THAT(refusal("echo a >in; millrace run "s + options + " -- true"),
                HasSubstr("name another file"));
    EXPECT_EQ(file("in"), "a\n");
  }
  EXPECT_THAT(refusal("millrace work q --job-log q -- true"), HasSubstr("is the queue"));
}

TEST_F(running, shows_the_total_of_a_long_file_and_the_time_left_on_a_terminal) {
  write_job("(($1 <= 3)) || await never");
  const process runner = start(R"(seq 50000 >in; exec python3 -c '
import os, pty
os.environ["TERM"] = "xterm"
pty.spawn(["millrace", "run", "in", "--threads", "1", "--grace", "0", "--", "./job"])')");
  EXPECT_TRUE(eventually([&] {
    return ::testing::Value(runner.output(),
                            ::testing::ContainsRegex("3 of 50000 done, 1 running, 49996 waiting, "
                                                     "0 failed, [^,]*, [^,]* left"));
  })) << runner.output();
}

using job_log = shell;

TEST_F(job_log, has_a_line_for_each_attempt_with_its_times_and_status) {
  write_job(R"(case $1$MILLRACE_ATTEMPT in
    flaky1) echo oops >&2; exit 3 ;; killed?) kill -9 $$ ;; slow?) await never ;; esac)");
  EXPECT_EQ(run("echo '{}' >log; millrace run --job-log log --key k --max-attempts 2 --backoff 1ms "
                "--timeout 2s -- ./job",
                "flaky\nkilled\nslow\n")
                .status,
            1);
  const std::vector<nlohmann::json> lines = json_lines_of(file("log"));
  ASSERT_EQ(lines.size(), 7U);
  nlohmann::json first = lines[1];
  EXPECT_THAT(first["started"].get<std::string>(), ::testing::MatchesRegex("20.*T.*Z"));
  EXPECT_LE(first["started"], first["ended"]);
  for (const char* time : {"started", "ended", "seconds"}) {
    first.erase(time);
  }
  EXPECT_EQ(first, nlohmann::json::parse(R"({"id":"1","attempt":1,"result":"failed","status":3,
    "signal":null,"timed_out":false,"reason":"exit status 3\noops\n","key":"k","body":"flaky"})"));
  EXPECT_EQ(lines[2]["result"], "done");
  EXPECT_EQ(lines[2]["status"], 0);
  EXPECT_EQ(lines[3]["signal"], 9);
  EXPECT_EQ(lines[5]["timed_out"], true);
  EXPECT_GE(lines[5]["seconds"], 2);
}

TEST_F(job_log, tells_of_a_job_that_a_stop_ended_or_that_never_started) {
  given({"a\0b"s, "stay"});
  write_job("echo started >&2; await never");
  process worker = start("exec millrace work q --threads 1 --grace 0 --job-log log -- ./job {}");
  ASSERT_TRUE(says(worker, "started"));
  worker.signal(SIGTERM);
  worker.wait();
  const std::vector<nlohmann::json> lines = json_lines_of(file("log"));
  ASSERT_EQ(lines.size(), 2U);
  EXPECT_THAT(lines[0]["reason"].get<std::string>(), HasSubstr("NUL"));
  EXPECT_EQ(lines[1]["result"], "interrupted");
}

TEST_F(job_log, that_cannot_be_written_stops_the_worker_at_no_cost) {
  given({"a"});
  EXPECT_THAT(refusal("millrace work q --until-empty --job-log /dev/full -- true"),
              HasSubstr("--job-log: can't write to /dev/full"));
  expect_untouched(1);
}

}  // namespace
}  // namespace millrace::test
