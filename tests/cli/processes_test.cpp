#include "shell.hpp"

namespace millrace::test {
namespace {

/// Where a worker runs.
struct host {
  std::string name;
  std::string prefix;  ///< Runs the command that follows it there.
};

// LeakSanitizer needs a /proc of the process's own.
constexpr const char* in_a_container =
    "env ASAN_OPTIONS=detect_leaks=0 unshare --map-root-user --pid --kill-child --mount ";

std::vector<host> hosts() {
  const auto under_idle_init = [](const std::string& set_up) {
    return in_a_container + ("bash -ec '" + set_up) + R"(; "$@" & exec sleep 1000' init )";
  };
  return {
      {"plain", ""},
      {"as_process_1", in_a_container + "--mount-proc "s},
      {"under_an_init_that_reaps_nothing", under_idle_init("mount -t proc none /proc")},
      {"with_the_proc_of_another_namespace", under_idle_init("true")},
      // Sanitizers can't start without /proc/self.
      {"with_a_proc_that_shows_no_process",
       under_idle_init("mkdir real; mount --rbind /proc real; mount -t tmpfs none /proc; "
                       "ln -s $PWD/real/self /proc")},
  };
}

// Leaves processes in the job's own group, in two others, and with no parent. All share a lock,
// which shows from any namespace whether one is left.
constexpr const char* scatter = R"(
  exec 9> lock; flock 9
  step() { trap "echo $1 >> termed; exit" TERM; touch "$1"; sleep 1000 & wait; }
  export -f step
  step same_group &
  timeout 1000 bash -c 'step under_timeout' &
  (set -m; step orphan &)
  (set -m; (trap '' TERM; touch stubborn; exec sleep 1000) &> /dev/null &)
  await same_group; await under_timeout; await orphan; await stubborn
  touch scattered
)";

auto every_step() {
  return ::testing::IsSupersetOf({"same_group", "under_timeout", "orphan"});
}

class on_any_host : public shell, public ::testing::WithParamInterface<host> {
 protected:
  void SetUp() override {
    if (!GetParam().prefix.empty() && run(in_a_container + "--mount-proc true"s).status != 0) {
      GTEST_SKIP() << "user namespaces are not allowed here";
    }
    given({"a"});
  }

  process start_worker(const std::string& options) const {
    return start("exec " + GetParam().prefix + "millrace work q " + options + " -- ./job");
  }

  [[nodiscard]] bool none_is_left() const {
    return exists("scattered") && run("flock --nonblock lock true").status == 0;
  }
};

TEST_P(on_any_host, a_killed_worker_leaves_no_process_of_a_job) {
  write_job(scatter + "kill -KILL $PPID; wait"s);
  process worker = start_worker("");
  if (GetParam().name == "as_process_1") {
    // Process 1 can be killed only from outside.
    ASSERT_TRUE(eventually([&] { return exists("scattered"); }));
    worker.signal(SIGKILL);
  }
  EXPECT_TRUE(eventually([&] { return none_is_left(); }));
}

TEST_P(on_any_host, what_a_job_leaves_running_is_ended_and_reported) {
  write_job(scatter);
  const process worker = start_worker("-q --linger 0 --kill-after 50ms");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  EXPECT_TRUE(none_is_left());
  EXPECT_TRUE(says(worker, "message 1: ended what its job had left running"));
}

TEST_P(on_any_host, a_stop_sends_sigterm_to_every_process) {
  write_job(scatter + "kill $PPID; wait"s);
  const process worker = start_worker("--grace 0 --kill-after 1h");
  EXPECT_TRUE(eventually([&] { return ::testing::Value(lines_of(file("termed")), every_step()); }));
  EXPECT_FALSE(none_is_left());
}

TEST_P(on_any_host, a_job_is_not_done_until_the_reader_of_its_pipe_is) {
  write_job(R"(
    seq 1000 | { while kill -0 $$ 2> /dev/null; do sleep 0.01; done
                 touch exited; await go; cat > copy; echo finished; } &)");
  const process worker = start_worker("-q --linger 1h");
  ASSERT_TRUE(eventually([&] { return exists("exited"); }));
  EXPECT_EQ(counts().in_flight, 1U);
  run("touch go");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  EXPECT_EQ(lines_of(file("copy")).size(), 1000U);
  EXPECT_EQ(worker.output(), "finished\n");
  EXPECT_EQ(worker.errors(), "");
}

INSTANTIATE_TEST_SUITE_P(, on_any_host, ::testing::ValuesIn(hosts()),
                         [](const auto& where) { return where.param.name; });

using processes = shell;
using processes_timing = shell;

TEST_F(processes_timing, a_timeout_ends_every_process_before_the_failure_is_recorded) {
  given({"a"});
  write_job(scatter + "wait"s);
  const process worker =
      start("exec millrace work q --timeout 2s --kill-after 500ms --max-attempts 1 -- ./job");
  ASSERT_TRUE(eventually([&] { return counts().dead == 1U; }));
  EXPECT_EQ(run("flock --nonblock lock true").status, 0);
  EXPECT_THAT(lines_of(file("termed")), every_step());
}

TEST_F(processes_timing, process_substitution_may_outlast_the_linger) {
  given({"a"});
  write_job("seq 1000 > >(sleep 1; tee copy)");
  const shell_result result = run("millrace work q -q --linger 100ms --until-empty -- ./job");
  EXPECT_EQ(lines_of(file("copy")).size(), 1000U);
  EXPECT_EQ(result.out, file("copy"));
  EXPECT_EQ(result.err, "");
}

TEST_F(processes_timing, process_substitution_that_hangs_times_out) {
  given({"a"});
  write_job("echo > >(sleep 1000)");
  run("millrace work q --linger 100ms --timeout 1s --max-attempts 1 --until-empty -- ./job");
  EXPECT_EQ(dead_letters().at(0).reason, "timed out after 1s; exit status 0");
}

TEST_F(processes, a_leftover_that_never_stops_writing_does_not_stick_the_queue) {
  given({"a"});
  write_job("yes &");
  EXPECT_EQ(run("millrace work q --linger 50ms --until-empty -- ./job > /dev/null").status, 0);
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(processes, a_job_leads_a_group_and_may_ask_to) {
  given({"a"});
  const shell_result result =
      run("millrace work q --until-empty --max-attempts 1 -- "
          "perl -e 'getpgrp() == $$ or die; setpgrp(0, 0) or die; print kill 0, -$$'");
  EXPECT_EQ(result.out, "1") << result.err;
}

TEST_F(processes, a_daemon_lives_and_holds_nothing_up_however_late_it_detaches) {
  given({"a"});
  write_job(R"(
    (while kill -0 $$ 2> /dev/null; do sleep 0.01; done
     exec setsid bash -c 'await go; touch lived') &> /dev/null &)");
  const shell_result result = run("millrace work q -q --linger 1h --until-empty -- ./job");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(run("touch go; await lived").status, 0);
}

TEST_F(processes, a_daemon_that_keeps_the_jobs_pipes_is_heard_and_outlives_the_worker) {
  given({"a"});
  write_job(
      R"(setsid bash -ec 'await first; echo heard; await second; seq 100000; touch lived' &)");
  process worker = start("exec millrace work q --linger 1h -- ./job");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  run("touch first");
  EXPECT_TRUE(eventually([&] { return worker.output() == "heard\n"; }));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_THAT(worker.errors(), HasSubstr("discarding further output of a daemon"));
  EXPECT_EQ(run("touch second; await lived").status, 0);
}

TEST_F(processes_timing, a_batch_passes_on_what_a_daemon_says_in_its_first_second) {
  given({"a"});
  const shell_result result =
      run("millrace work q -q --until-empty -- setsid sh -c 'sleep 0.2; echo heard'");
  EXPECT_EQ(result.out, "heard\n");
  EXPECT_EQ(result.err, "");
}

TEST_F(processes, daemons_that_keep_pipes_do_not_use_up_the_workers_files) {
  write_job(R"(setsid bash -ec 'await go; echo noise; echo >> lived' &)");
  const shell_result result =
      run("seq 20 | millrace push q; ulimit -n 60; "
          "millrace work q --threads 1 --linger 1h --until-empty -- ./job; echo $?; touch go");
  EXPECT_EQ(result.out, "0\n") << result.err;
  EXPECT_TRUE(gets_lines("lived", 20));
}

TEST_F(processes, an_idle_worker_reaps_a_daemon_that_exits) {
  given({"a"});
  write_job("setsid bash -c 'echo $$ > daemon; await go' &> /dev/null &");
  const process worker = start("exec millrace work q --linger 1h -- ./job");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  ASSERT_TRUE(gets_lines("daemon", 1));
  const std::string entry = "/proc/" + lines_of(file("daemon")).front();
  EXPECT_THAT(contents_of(entry + "/status"),
              HasSubstr("PPid:\t" + std::to_string(worker.id()) + '\n'));
  run("touch go");
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(entry); }));
}

TEST_F(processes, reaping_orphans_loses_no_jobs_exit_status) {
  write_job("(true &); exit $(($1 % 7))");
  run("seq 140 | millrace push q; "
      "millrace work q --threads 16 --max-attempts 1 --linger 1h --until-empty -- ./job {}");
  const std::vector<dead_letter> letters = dead_letters();
  EXPECT_EQ(letters.size(), 120U);
  for (const dead_letter& each : letters) {
    EXPECT_EQ(each.reason, "exit status " + std::to_string(std::stoi(each.content.body) % 7));
  }
}

TEST_F(processes, a_job_that_is_reaped_before_its_thread_looks_is_not_waited_for) {
  // The first job's leftover has the worker reaping all the time.
  given({"sleep 1000 &"});
  given(std::vector<std::string>(600, "exit"));
  const process worker = start("exec millrace work q --threads 32 --linger 1h -- sh -c {}");
  EXPECT_TRUE(eventually([&] { return counts() == queue_counts{0, 1, 0, 0}; }));
}

TEST_F(processes, a_job_that_cannot_be_killed_does_not_prevent_a_stop) {
  const std::string powerless = "setpriv --bounding-set -kill --inh-caps -kill ";
  const std::string as_another_user = "setpriv --reuid 65534 ";
  if (run(powerless + as_another_user + "true").status != 0) {
    GTEST_SKIP() << "only root can run a job as another user";
  }
  given({"a"});
  process worker = start("exec " + powerless + "millrace work q --grace 0 --kill-after 0 -- " +
                         as_another_user + "sh -c 'echo $$; exec sleep 100'");
  ASSERT_TRUE(eventually([&] { return worker.output().ends_with('\n'); }));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_EQ(::kill(std::stoi(worker.output()), SIGKILL), 0);
  EXPECT_THAT(worker.errors(), HasSubstr("survived SIGKILL"));
  expect_untouched(1);
}

TEST_F(processes, the_second_process_has_a_name_that_is_not_the_workers) {
  const process worker = start("exec millrace work q -- true amqp://me:sesame@host/");
  ASSERT_TRUE(says(worker, "working on"));
  const std::string child =
      run("grep -ls '^PPid:." + std::to_string(worker.id()) + "$' /proc/[0-9]*/status").out;
  const std::string entry = child.substr(0, child.find("status"));
  EXPECT_EQ(contents_of(entry + "comm"), "orphan-killer\n");
  std::string command_line = contents_of(entry + "cmdline");
  std::erase(command_line, '\0');
  EXPECT_EQ(command_line, "orphan-killer");
}

}  // namespace
}  // namespace millrace::test
