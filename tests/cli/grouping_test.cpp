#include "shell.hpp"

namespace millrace::test {
namespace {

using ::testing::AnyOf;

class grouping : public shell {
 protected:
  static std::string sequence(int last) {
    std::string text;
    for (int i = 1; i <= last; ++i) {
      text += std::to_string(i) + '\n';
    }
    return text;
  }
};

TEST_F(grouping, the_output_of_jobs_that_overlap_stays_in_one_piece) {
  write_job("echo $1 1; echo $1 3 >&2; touch $1; await a; await b; echo $1 2");
  const std::string a = "a 1\na 2\na 3\n";
  const std::string b = "b 1\nb 2\nb 3\n";
  for (const char* command : {"millrace run -q --threads 2 -- ./job",
                              "millrace push -q q; millrace work -q q --threads 2 --until-empty "
                              "--group -- ./job {}"}) {
    EXPECT_THAT(run("rm -f a b; "s + command + " 2>&1", "a\nb\n").out, AnyOf(a + b, b + a));
  }
}

TEST_F(grouping, without_it_a_line_comes_while_its_job_runs) {
  write_job("echo early; await seen");
  EXPECT_EQ(run("millrace run --no-group -- ./job | { read -r; touch seen; }", "a\n").status, 0);
}

TEST_F(grouping, a_long_output_is_whole_and_so_is_that_of_a_job_that_timed_out) {
  EXPECT_EQ(run("millrace run --threads 2 -- seq", "200000\n200000\n").out,
            sequence(200'000) + sequence(200'000));
  write_job("printf partial; await never");
  EXPECT_EQ(run("millrace run --timeout 2s -- ./job", "a\n").out, "partial");
}

TEST_F(grouping, a_job_fails_if_its_output_cannot_be_held) {
  const shell_result result = run("TMPDIR=missing millrace run -- seq", "200000\n");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("can't keep a job's output in TMPDIR"));
}

TEST_F(grouping, a_reader_that_never_reads_cannot_prevent_a_stop) {
  write_job("seq 100000; echo >>ended");
  for (const char* order : {"", "-k"}) {
    run("rm -f ended out; mkfifo out");
    process runner =
        start("exec millrace run --grace 100ms "s + order + " -- ./job 1<>out", "a\nb\nc\n");
    ASSERT_TRUE(gets_lines("ended", 1));
    runner.signal(SIGTERM);
    EXPECT_EQ(runner.wait(), 143);
  }
}

using keep_order = grouping;

TEST_F(keep_order, later_jobs_go_on_behind_a_slow_one) {
  write_job("(($1 > 1)) || await 40; touch $1; echo $1");
  EXPECT_EQ(run("seq 40 | millrace run -k --threads 2 -- ./job").out, sequence(40));
}

TEST_F(keep_order, holds_through_retries_and_failures_on_one_thread) {
  write_job("echo $1.$MILLRACE_ATTEMPT; [[ $1$MILLRACE_ATTEMPT != @(a1|b?) ]]");
  EXPECT_EQ(
      run("millrace run -k --threads 1 --max-attempts 2 --backoff 200ms -- ./job", "a\nb\nc\n").out,
      "a.1\na.2\nb.1\nb.2\nc.1\n");
}

TEST_F(keep_order, takes_bounded_memory_and_few_files_however_much_waits) {
  write_job("(($1 > 1)) || await go; yes $1 | head -c $(($1 % 2 ? 200000 : 900000)); exit 0");
  process runner = start(
      "seq 200 >in; ulimit -n 100; mkfifo out; cksum <out >got & "
      "exec millrace run in -k --threads 2 --job-log log -- ./job >out");
  ASSERT_TRUE(gets_lines("log", 20));
  const std::size_t early = peak_memory(runner);
  ASSERT_TRUE(gets_lines("log", 199));
  if (!MILLRACE_IS_SANITIZED) {  // A sanitizer keeps what is freed.
    EXPECT_LT(peak_memory(runner), early + (std::size_t{16} << 20U));
  }
  run("touch go");
  EXPECT_EQ(runner.wait(), 0) << runner.errors();
  ASSERT_TRUE(gets_lines("got", 1));
  EXPECT_EQ(file("got"), run("for n in $(<in); do ./job $n; done | cksum").out);
}

TEST_F(keep_order, a_stop_prints_what_had_finished_behind_a_gap) {
  write_job("[[ $1 != a ]] || await never; echo $1");
  process runner =
      start("exec millrace run -k --threads 2 --grace 0 --job-log log -- ./job", "a\nb\nc\n");
  ASSERT_TRUE(gets_lines("log", 2));
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 143);
  EXPECT_EQ(runner.output(), "b\nc\n");
}

TEST_F(keep_order, ends_when_its_reader_does) {
  const shell_result result = run("yes | millrace run -k -- echo | head -1; exit ${PIPESTATUS[1]}");
  EXPECT_EQ(result.status, 2);
  EXPECT_EQ(result.out, "y\n");
}

TEST_F(keep_order, is_refused_where_it_could_not_be_kept) {
  EXPECT_THAT(refusal("millrace run -k --no-group -- true"), HasSubstr("--no-group"));
  EXPECT_THAT(refusal("millrace run -k --persistent -- true"), HasSubstr("--persistent"));
}

}  // namespace
}  // namespace millrace::test
