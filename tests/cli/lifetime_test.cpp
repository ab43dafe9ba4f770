#include "shell.hpp"

namespace millrace::test {
namespace {

using lifetime = shell;
using lifetime_timing = shell;

// A child that notes SIGTERM and carries on, under a leader that answers it by exiting 0.
constexpr const char* stubborn_job = R"(
  trap 'echo leader >> termed; exit 0' TERM
  (trap 'echo child >> termed' TERM; echo $BASHPID >> pids; for _ in {1..100}; do sleep 1 & wait; done) &> /dev/null &
  wait)";

TEST_F(lifetime, no_process_of_a_job_outlives_a_killed_worker) {
  given({"a", "b", "c"});
  write_job("trap '' TERM HUP; sleep 100 & echo $! >> pids; echo $$ >> pids; wait");
  const process worker = start("exec millrace work q --threads 3 -- ./job");
  ASSERT_TRUE(gets_lines("pids", 6));
  worker.signal(SIGKILL);
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime, nor_does_it_outlive_a_kill_of_the_workers_whole_group) {
  given({"a"});
  write_job("sleep 100 & echo $! >> pids; wait");
  const process worker = start("exec setsid millrace work q -- ./job");
  ASSERT_TRUE(gets_lines("pids", 1));
  ASSERT_EQ(::kill(-worker.id(), SIGKILL), 0);
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime, nor_does_a_job_that_was_just_starting) {
  write_job("sleep 100 & echo $! >> pids; wait");
  run("seq 64 | millrace push q");
  for (int round = 0; round < 10; ++round) {
    const auto before = std::ssize(lines_of(file("pids")));
    const process worker = start("exec millrace work q --threads 64 --max-attempts 99 -- ./job");
    ASSERT_TRUE(gets_lines("pids", before + 1));
  }
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime, kills_lose_no_message) {
  write_job(R"(echo >> started; sleep 0.02; echo "$1" >> finished)");
  run("seq 100 | millrace push q");
  for (int round = 1; round <= 5; ++round) {
    const process worker = start("exec millrace work q --threads 4 --max-attempts 9 -- ./job {}");
    ASSERT_TRUE(gets_lines("started", std::ptrdiff_t{round} * 11));
  }
  EXPECT_EQ(run("millrace work q --threads 4 --max-attempts 9 --until-empty -- ./job {} && "
                "sort -nu finished | cmp - <(seq 100)")
                .status,
            0);
  EXPECT_LE(file("started").size(), 100U + (5 * 4));
}

TEST_F(lifetime, what_a_job_leaves_behind_is_killed_and_does_not_hold_up_the_worker) {
  given({"a"});
  write_job("sleep 1000 & echo $! >> pids");
  const process worker = start("exec millrace work q -- ./job");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime_timing, a_job_that_times_out_is_not_done_even_if_it_exits_0) {
  given({"a"});
  write_job(stubborn_job);
  EXPECT_EQ(run("millrace work q --timeout 2s --max-attempts 1 --until-empty -- ./job").status, 1);
  EXPECT_THAT(lines_of(file("termed")), ::testing::UnorderedElementsAre("leader", "child"));
  EXPECT_TRUE(listed_processes_end());
  EXPECT_EQ(dead_letters().at(0).reason, "timed out after 2s; exit status 0");
}

TEST_F(lifetime, a_job_that_ignores_sigterm_gets_sigkill) {
  given({"a"});
  write_job("trap '' TERM; echo $$ >> pids; exec sleep 1000 >&- 2>&-");
  process worker = start("exec millrace work q --grace 0 --kill-after 50ms -- ./job");
  ASSERT_TRUE(gets_lines("pids", 1));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_TRUE(listed_processes_end());
  expect_untouched(1);
}

TEST_F(lifetime_timing, a_timeout_holds_while_nobody_reads_the_output) {
  given({"a"});
  // More than the reader takes, and too little to be held up by it.
  write_job("echo $$ >> pids; seq 15000; exec sleep 1000");
  const process worker =
      start("mkfifo stalled; exec millrace work q --timeout 2s -- ./job 1<> stalled");
  ASSERT_TRUE(gets_lines("pids", 1));
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime, a_stop_lets_the_running_job_finish_and_gives_back_the_others) {
  write_job("echo >> started; await go");
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) {
    given({"a", "b", "c"});
    run("rm -f started go");
    process worker = start(
        "exec env --default-signal millrace work q --threads 1 "
        "--queue-capacity 2 --grace 1h -- ./job");
    ASSERT_TRUE(gets_lines("started", 1));
    worker.signal(signal);
    ASSERT_TRUE(says(worker, "stopping"));
    run("touch go");
    EXPECT_EQ(worker.wait(), 0);
    expect_untouched(2);
  }
}

TEST_F(lifetime_timing, a_second_ctrl_c_ends_the_jobs_and_none_is_recorded_as_done) {
  given({"a"});
  write_job(stubborn_job);
  process worker = start("exec setsid millrace work q --grace 1h -- ./job");
  ASSERT_TRUE(gets_lines("pids", 1));
  ::kill(-worker.id(), SIGINT);
  ASSERT_TRUE(says(worker, "stopping"));
  EXPECT_FALSE(exists("termed"));
  ::kill(-worker.id(), SIGINT);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_THAT(lines_of(file("termed")), ::testing::UnorderedElementsAre("leader", "child"));
  EXPECT_TRUE(listed_processes_end());
  expect_untouched(1);
}

TEST_F(lifetime, a_third_ctrl_c_ends_the_worker_at_once) {
  given({"a"});
  write_job(stubborn_job);
  process worker = start("exec millrace work q --grace 1h --kill-after 1h -- ./job");
  ASSERT_TRUE(gets_lines("pids", 1));
  for (const char* answer : {"stopping", "ending"}) {
    worker.signal(SIGINT);
    ASSERT_TRUE(says(worker, answer));
  }
  worker.signal(SIGINT);
  EXPECT_EQ(worker.wait(), 128 + SIGINT);
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(lifetime_timing, two_signals_for_one_request_to_stop_count_once) {
  given({"a"});
  write_job("echo >> started; await go");
  process worker = start("exec env --default-signal millrace work q --grace 1h -- ./job");
  ASSERT_TRUE(gets_lines("started", 1));
  for (const int signal : {SIGSTOP, SIGTERM, SIGHUP, SIGCONT}) {
    worker.signal(signal);
  }
  ASSERT_TRUE(says(worker, "stopping"));
  run("touch go");
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_THAT(worker.errors(), Not(HasSubstr("ending the running jobs")));
  EXPECT_EQ(counts(), empty_queue);
}

// ThreadSanitizer may hold a caught signal back, and drops it if the action is the default by then,
// as it is when the queue has released its locks. So there, and only there, the key is held down.
TEST_F(lifetime, ctrl_z_never_catches_a_job_that_is_just_starting) {
  process terminal = start("may_lose_signals=" MILLRACE_MAY_LOSE_SIGNALS R"(
    seq 10000 | millrace push q
    set -m
    setpriv --pdeathsig KILL millrace work q --threads 8 --grace 1h -- echo {} > begun &
    worker=$!
    set +m
    until [[ -s begun ]]; do sleep 0.01; done
    for _ in {1..60}; do
      kill -TSTP -- -$worker
      while grep -sqv ') [TZX]' /proc/$worker/task/*/stat; do
        if $may_lose_signals; then kill -TSTP -- -$worker; fi
      done
      kill -CONT -- -$worker
      sleep 0.002
    done
    kill $worker
    # A stop could end a plain wait early, and bash 5.2's `wait -f` may lose the job as it ends.
    while [[ -e /proc/$worker ]]; do sleep 0.01; done
    wait $worker)");
  EXPECT_EQ(terminal.wait(), 0) << terminal.errors();
  EXPECT_THAT(terminal.errors(), HasSubstr("0 retried, 0 dead"));
}

TEST_F(lifetime, as_process_1_of_a_container_it_leaves_no_zombies) {
  const std::string container = "unshare --map-root-user --pid --kill-child --mount-proc ";
  if (run(container + "true").status != 0) {
    GTEST_SKIP() << "user namespaces are not allowed here";
  }
  given({"leave", "leave", "count"});
  // The process that began a job's session exits as the job starts, so the job waits for it to go.
  write_job(R"(
    if [[ $1 == leave ]]; then sleep 100 &> /dev/null & exit; fi
    read -r _ _ _ _ _ session _ < /proc/self/stat
    for _ in {1..3000}; do [[ -e /proc/$session ]] && sleep 0.01 || break; done
    grep -h '^State' /proc/[0-9]*/status)");
  const shell_result result =
      run(container + "millrace work q --threads 1 --max-attempts 1 --until-empty -- ./job {}");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.out, AllOf(HasSubstr("sleeping"), Not(HasSubstr("zombie"))));
}

TEST_F(lifetime, under_nohup_a_hang_up_changes_nothing) {
  process worker = start("exec nohup millrace work q -- echo {}");
  ASSERT_TRUE(says(worker, "working on"));
  worker.signal(SIGHUP);
  given({"still here"});
  EXPECT_TRUE(eventually([&] { return worker.output() == "still here\n"; }));
  EXPECT_THAT(worker.errors(), Not(HasSubstr("stopping")));
}

TEST_F(lifetime_timing, the_demo_ends_in_15_seconds_loses_nothing_and_leaves_nothing_behind) {
  const shell_result result = run("timeout " MILLRACE_DEMO_SECONDS " millrace demo");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  EXPECT_THAT(result.out,
              AllOf(HasSubstr("SIGKILL"), HasSubstr("finished  200\n"), HasSubstr("lost      0\n"),
                    ::testing::ContainsRegex("repeated  [0-8] ")));
  EXPECT_EQ(run("ls -A").out, "");
}

TEST_F(lifetime, the_demo_counts_from_the_results_and_so_notices_wrong_ones) {
  write_job(R"(((${1: -1} == 7)) && echo "$1: 2 3" || echo "$1: $1")");
  const shell_result result = run("mv job factor; PATH=$PWD:$PATH millrace demo");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("lost      20\n"));
}

TEST_F(lifetime, a_demo_whose_worker_fails_shows_why) {
  EXPECT_THAT(refusal("PATH=${PATH%%:*} millrace demo"), HasSubstr("can't run sh"));
}

TEST_F(lifetime, an_interrupted_demo_leaves_nothing_behind) {
  process demo = start("exec millrace demo");
  ASSERT_TRUE(eventually([&] { return demo.output().find("2. ") != std::string::npos; }));
  demo.signal(SIGINT);
  EXPECT_EQ(demo.wait(), 128 + SIGINT);
  EXPECT_EQ(run("ls -A").out, "");
}

}  // namespace
}  // namespace millrace::test
