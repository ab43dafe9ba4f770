#include "shell.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

using working_controls = shell;

TEST_F(working_controls, a_job_gets_its_own_key_and_never_the_workers) {
  const std::vector<message> batch{
      {.body = "a", .key = "acme 1"}, {.body = "b"}, {.body = "c", .key = "x\0y"s}};
  open_queue(path("q"))->push_all(batch);
  write_job(R"(echo "$1:${MILLRACE_KEY-unset}")");
  EXPECT_EQ(run("MILLRACE_KEY=outer millrace work q --threads 1 --until-empty -- ./job {}").out,
            "a:acme 1\nb:\nc:unset\n");
}

TEST_F(working_controls, a_rate_spaces_the_starts) {
  given({"1", "2", "3", "4", "5", "6"});
  const auto began = std::chrono::steady_clock::now();
  const shell_result result =
      run("millrace work q --threads 6 --rate 600/min --until-empty -- true");
  EXPECT_GE(std::chrono::steady_clock::now() - began, 500ms);
  EXPECT_THAT(result.err, AllOf(HasSubstr("at 600/min"), HasSubstr("6 done")));
}

TEST_F(working_controls, a_stop_gives_back_what_waits_for_the_rate) {
  given({"a", "b", "c"});
  process worker = start("exec millrace work q --threads 3 --rate 1/h -- sh -c 'echo >> ran'");
  ASSERT_TRUE(gets_lines("ran", 1));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  expect_untouched(2);
}

TEST_F(working_controls, a_status_to_give_up_on_makes_a_dead_letter_at_once) {
  given({"65", "66", "67", "1"});
  write_job("echo why >&2; exit $1");
  EXPECT_EQ(run("millrace work q --give-up-on 65,66 --give-up-on 67 --max-attempts 3 --backoff 0 "
                "--until-empty -- ./job {}")
                .status,
            1);
  std::vector<unsigned> attempts;
  for (const dead_letter& each : dead_letters()) {
    attempts.push_back(each.content.attempt);
    EXPECT_EQ(each.reason, "exit status " + each.content.body + "\nwhy\n");
  }
  EXPECT_THAT(attempts, ElementsAre(1U, 1U, 1U, 3U));
}

TEST_F(working_controls, the_status_of_a_job_that_timed_out_has_no_special_meaning) {
  given({"a"});
  write_job("trap 'exit 65' TERM; await never");
  run("millrace work q --give-up-on 65 --timeout 500ms --max-attempts 2 --backoff 0 --until-empty "
      "-- ./job");
  EXPECT_EQ(dead_letters().at(0).content.attempt, 2U);
}

TEST_F(working_controls, a_busy_status_costs_no_attempt_and_does_not_flood_the_log) {
  given({"a"});
  write_job("echo $MILLRACE_ATTEMPT | tee -a runs; (($(wc -l < runs) > 5)) || exit 75");
  const auto began = std::chrono::steady_clock::now();
  const shell_result result =
      run("millrace work q --busy-on 75 --max-attempts 1 --backoff 0 --until-empty -- ./job");
  const auto periods = (std::chrono::steady_clock::now() - began) / 10s;
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "1\n1\n1\n1\n1\n1\n");
  EXPECT_THAT(result.err,
              AllOf(HasSubstr("is deferred for"), HasSubstr("exit status 75"),
                    HasSubstr("1 done, 0 retried, 0 dead, 0 given back, 5 deferred in")));
  EXPECT_LE(std::ranges::count_if(lines_of(result.err),
                                  [](const std::string& line) {
                                    return line.find("is deferred") != std::string::npos;
                                  }),
            1 + periods);
}

TEST_F(working_controls, a_busy_message_waits_for_the_backoff_and_shows_why) {
  given({"a"});
  const process worker = start("exec millrace work q --busy-on 75 --backoff 1h -- sh -c 'exit 75'");
  ASSERT_TRUE(eventually([&] { return counts().delayed == 1U; }));
  const message_info info = info_of("1");
  EXPECT_EQ(info.content.attempt, 1U);
  EXPECT_EQ(info.last_error, "exit status 75");
  EXPECT_GT(info.due.value(), std::chrono::system_clock::now() + 50min);
}

TEST_F(working_controls, a_cancelled_job_is_ended_and_the_worker_goes_on) {
  write_job(R"([[ $1 == next ]] && exec echo next; echo $$ >> pids; await never)");
  process worker = start(
      "printf 'stuck\\nnext\\n' | millrace push q --key k; "
      "exec millrace work q --threads 2 --until-empty -- ./job {}");
  ASSERT_TRUE(gets_lines("pids", 1));
  EXPECT_EQ(run("millrace cancel q 1").status, 0);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_TRUE(listed_processes_end());
  EXPECT_EQ(worker.output(), "next\n");
  EXPECT_THAT(worker.errors(),
              AllOf(HasSubstr("message 1 (\"stuck\") was cancelled"), Not(HasSubstr("failed on")),
                    HasSubstr("1 done, 0 retried, 0 dead, 0 given back, 1 cancelled in")));
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(working_controls, a_job_that_a_stop_ends_is_not_called_cancelled) {
  given({"a"});
  write_job("echo $$ >> pids; await never");
  process worker = start("exec millrace work q --grace 0 -- ./job");
  ASSERT_TRUE(gets_lines("pids", 1));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_THAT(worker.errors(), AllOf(HasSubstr("1 given back in"), Not(HasSubstr("cancelled"))));
}

}  // namespace
}  // namespace millrace::test
