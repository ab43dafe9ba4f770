#include "shell.hpp"

namespace millrace::test {
namespace {

using output = shell;

TEST_F(output, each_stream_of_a_job_goes_to_the_same_of_ours) {
  given({"a"});
  write_job("echo to-out; echo to-err >&2");
  const shell_result result = run("millrace work q -q --until-empty -- ./job");
  EXPECT_EQ(result.out, "to-out\n");
  EXPECT_EQ(result.err, "to-err\n");
}

TEST_F(output, long_lines_in_small_writes_never_mix) {
  given({"a", "b", "c", "d"});
  // Every job stops in the middle of a line, on both streams, until all the others have.
  write_job(R"(
    letters() { head -c "$2" /dev/zero | tr '\0' "$1" | dd obs=500 status=none; }
    for size in 100 400000; do
      letters "$1" $size; letters "${1^}" $size >&2
      touch "$1$size"; for other in a b c d; do await "$other$size"; done
      echo "$1"; echo "${1^}" >&2
    done)");
  std::vector<std::string> expected;
  for (const char letter : "abcdABCD"s) {
    expected.emplace_back(101, letter);
    expected.emplace_back(400'001, letter);
  }
  std::vector<std::string> lines =
      lines_of(run("millrace work q -q --threads 4 --until-empty -- ./job {} 2>&1 | cat").out);
  std::ranges::sort(lines);
  std::ranges::sort(expected);
  EXPECT_TRUE(lines == expected);
  EXPECT_EQ(run("ls | grep millrace").out, "");
}

TEST_F(output, binary_data_is_unchanged) {
  given({"a"});
  EXPECT_EQ(run("{ head -c 3M /dev/urandom; head -c 1M /dev/zero; } > data; "
                "millrace work q --until-empty -- cat data | cmp - data")
                .status,
            0);
}

TEST_F(output, a_line_appears_while_its_job_still_runs) {
  given({"a"});
  write_job("echo early; await go");
  const process worker = start("exec millrace work q -- ./job");
  EXPECT_TRUE(eventually([&] { return worker.output() == "early\n"; }));
}

TEST_F(output, a_flood_with_or_without_line_endings_is_not_kept_in_memory) {
  given({"0"});
  write_job(R"(yes | head -c "$1"; head -c "$1" /dev/zero)");
  process worker = start("exec millrace work q -- ./job {} > >(wc -c > size)");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  const std::size_t before = peak_memory(worker);
  given({"40000000"});
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  EXPECT_LT(peak_memory(worker) - before, 25'000'000U);
  worker.signal(SIGTERM);
  ASSERT_TRUE(gets_lines("size", 1));
  EXPECT_EQ(file("size"), "80000000\n");
}

TEST_F(output, output_that_cannot_be_written_stops_the_worker_and_loses_nothing) {
  for (const auto& [redirection, cause] : {std::pair{"> /dev/full", "No space left"},
                                           {">&-", "Bad file descriptor"},
                                           {">&7", "Broken pipe"}}) {
    given({"a", "b", "c"});
    EXPECT_THAT(refusal("exec 7> >(true); wait $!; millrace work q -- echo {} "s + redirection),
                AllOf(HasSubstr("standard output"), HasSubstr(cause)));
    expect_untouched(3);
  }
  EXPECT_THAT(refusal("millrace status q > /dev/full"), HasSubstr("No space left"));
}

TEST_F(output, a_long_line_with_nowhere_to_wait_fails_its_job_alone) {
  write_job(R"([[ $1 == long ]] && head -c 3M /dev/zero; echo "$1")");
  for (const auto& [setting, cause] :
       {std::pair{"export TMPDIR=missing", "No such file"}, {"ulimit -f 1000", "File too large"}}) {
    given({"long", "short"});
    const shell_result result =
        run(setting + "; millrace work q --threads 1 --max-attempts 1 --until-empty -- ./job {}"s);
    EXPECT_EQ(result.status, 1) << result.err;
    EXPECT_EQ(result.out, "short\n");
    const dead_letter letter = dead_letters().back();
    EXPECT_EQ(letter.content.body, "long");
    EXPECT_THAT(letter.reason, AllOf(HasSubstr("TMPDIR"), HasSubstr(cause)));
  }
  EXPECT_EQ(counts(), (queue_counts{0, 0, 0, 2}));
}

TEST_F(output, a_worker_with_no_streams_at_all_works) {
  given({"a", "b"});
  write_job("echo noise >&2; cat >> bodies");
  EXPECT_EQ(run("millrace work q --threads 1 --until-empty -- ./job <&- >&- 2>&-").status, 0);
  EXPECT_EQ(file("bodies"), "ab");
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(output, a_log_line_never_continues_a_jobs_unfinished_one) {
  given({"a"});
  write_job("printf unfinished >&2");
  EXPECT_THAT(lines_of(run("millrace work q --until-empty -- ./job").err),
              ::testing::Contains("unfinished"));
}

TEST_F(output, on_a_terminal_a_live_line_stays_below_the_output) {
  given({"a", "b", "c"});
  write_job(R"([[ $1 == a ]] || await go; echo "result $1")");
  process terminal = start(
      "TERM=xterm exec script -qec 'millrace work q --threads 1 --until-empty -- ./job {}' "
      "/dev/null");
  ASSERT_TRUE(eventually([&] {
    return ::testing::Value(terminal.output(),
                            ::testing::ContainsRegex("1 done, 1 running, 1 waiting, 0 failed, "
                                                     "[0-9.]+/(s|min), [0-9ms]+ left"));
  })) << terminal.output();
  run("touch go");
  EXPECT_EQ(terminal.wait(), 0);
  EXPECT_THAT(terminal.output(), AllOf(HasSubstr("\r\033[Kresult b\r\n"),
                                       HasSubstr("\r\033[Kmillrace: 3 done, 0 retried")));
}

TEST_F(output, a_job_that_prompts_on_the_terminal_fails_and_does_not_hang) {
  given({"a"});
  write_job("read -r < /dev/tty");
  EXPECT_EQ(
      run("script -qec 'millrace work q --max-attempts 1 --until-empty -- ./job' /dev/null").status,
      1);
  EXPECT_THAT(dead_letters().at(0).reason, HasSubstr("/dev/tty"));
}

}  // namespace
}  // namespace millrace::test
