#include <map>

#include <nlohmann/json.hpp>

#include "shell.hpp"
#include "worker/prefetch_tuner.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

class persistent : public shell {
 protected:
  /// Writes ./job, which notes its process in `pids`, and runs `script` for each message, with
  /// $line, $body and $attempt. The script may call `answer`; if it goes on, the answer is done.
  void write_handler(const std::string& script, const std::string& at_the_end = {}) const {
    write_job(R"sh(echo $$ >>pids
      shopt -s expand_aliases
      alias answer='{ cat; echo; continue; } <<<'
      while read -r line; do
        [[ $line =~ \"attempt\":([0-9]+).*\"body\":\"([^\"]*) ]]
        attempt=${BASH_REMATCH[1]} body=${BASH_REMATCH[2]}
        )sh" + script +
              R"(
        echo '{"result":"done"}'
      done
      )" + at_the_end);
  }

  shell_result drain(const std::string& options = {}) const {
    return run("millrace work q --persistent --until-empty --backoff 1ms " + options + " -- ./job");
  }

  std::size_t handlers_started() const { return lines_of(file("pids")).size(); }
};

TEST_F(persistent, one_handler_for_each_thread_takes_every_message) {
  given(std::vector<std::string>(300, "a"));
  write_handler("echo >>seen; until (($(wc -l <pids) >= 3)); do sleep 0.01; done", "echo >>ended");
  EXPECT_EQ(drain("--threads 3").status, 0);
  EXPECT_EQ(counts(), empty_queue);
  EXPECT_EQ(lines_of(file("seen")).size(), 300U);
  EXPECT_EQ(handlers_started(), 3U);
  EXPECT_EQ(lines_of(file("ended")).size(), 3U);
}

TEST_F(persistent, a_message_arrives_exactly_as_one_line_of_ascii) {
  const std::string large(300'000, 'x');
  open_queue(path("q"))->push({.body = "é\n\u2028\"", .headers = {{"a", "b"}}, .key = "k"});
  given({"\xFF\0a"s, large});
  write_job(
      R"(while IFS= read -r line; do printf '%s\n' "$line" >>seen; echo '{"result":"done"}'; done)");
  EXPECT_EQ(drain("--threads 1").status, 0);
  EXPECT_THAT(
      lines_of(file("seen")),
      ElementsAre(
          R"({"id":"1","attempt":1,"headers":{"a":"b"},"key":"k","body":"\u00e9\n\u2028\""})",
          R"({"id":"2","attempt":1,"headers":{},"key":null,"body":"\ufffd\u0000a","body_hex":"ff0061"})",
          HasSubstr('"' + large + '"')));
}

TEST_F(persistent, each_answer_has_its_meaning_and_keeps_the_handler) {
  given({"flaky", "hopeless", "busy"});
  write_handler(R"(echo $body$attempt >>seen
    case $body$attempt in
      flaky1) answer '{"result":"retry","reason":"not yet"}' ;;
      hopeless1) answer '{"result":"dead","reason":"never","id":"2","more":[]}' ;;
      busy1) [[ -e asked ]] || { touch asked; answer '{"result":"busy","after":0.025}'; } ;;
    esac)");
  const shell_result result = drain("--threads 1");
  EXPECT_THAT(lines_of(file("seen")),
              ::testing::UnorderedElementsAre("flaky1", "flaky2", "hopeless1", "busy1", "busy1"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("not yet"), HasSubstr("deferred for 25ms")));
  EXPECT_THAT(dead_letters(), ElementsAre(::testing::Field(&dead_letter::reason, "never")));
  EXPECT_EQ(handlers_started(), 1U);
}

TEST_F(persistent, a_handler_that_does_anything_else_costs_only_its_message_an_attempt) {
  for (const auto& [fault, reason] :
       {std::pair{"echo trace >&2; exit 3", "ended without an answer; exit status 3\ntrace"},
        {"exit 0", "ended without an answer"},
        {"sleep 1000 & kill -9 $$", "killed by signal 9"},
        {"exec >&-; await never", "ended without an answer"},
        {"await never", "timed out after 2s"},
        {"echo debugging", R"(printed "debugging", which is not valid JSON)"},
        {R"(answer '{"result":"ok"}')", R"(has no "result")"},
        {R"(answer '{"result":"done","id":"0"}')", "the id of another message"},
        {R"(answer '{"result":"busy","after":-1}')", R"("after")"},
        {"yes | tr -d '\\n'", "over 1 MiB"}}) {
    run("rm -f q* pids seen");
    given({"a", "bad", "b"});
    write_handler("echo $body$attempt >>seen; if [[ $body == bad ]]; then "s + fault + "; fi");
    EXPECT_EQ(drain("--threads 1 --max-attempts 1 --timeout 2s --linger 200ms").status, 1) << fault;
    EXPECT_EQ(file("seen"), "a1\nbad1\nb1\n") << fault;
    EXPECT_THAT(dead_letters(),
                ElementsAre(::testing::Field(&dead_letter::reason, HasSubstr(reason))));
    EXPECT_EQ(handlers_started(), 2U) << fault;
    EXPECT_TRUE(listed_processes_end());
  }
}

TEST_F(persistent, a_handler_that_fails_between_messages_costs_nothing) {
  for (const char* then : {"exit 0", "exit 5", R"(echo '{"result":"done"}'; await never)"}) {
    run("rm -f seen");
    given({"a", "b", "c"});
    write_handler(R"(echo $body$attempt >>seen; echo '{"result":"done"}'; )"s + then);
    EXPECT_EQ(drain("--threads 1 --max-attempts 1 --linger 100ms").status, 0) << then;
    EXPECT_EQ(file("seen"), "a1\nb1\nc1\n") << then;
  }
}

TEST_F(persistent, a_message_that_is_given_to_another_handler_is_taken_from_the_first) {
  given({"a", "b"});
  write_handler(R"(echo $body$attempt >>seen; echo '{"result":"done"}'
    [[ $body == a ]] || continue
    until read -t0; do sleep 0.01; done; echo stray; sleep 0.2; continue)");
  EXPECT_EQ(drain("--threads 1 --max-attempts 1 --linger 20s").status, 0);
  EXPECT_EQ(file("seen"), "a1\nb1\n");
}

TEST_F(persistent, a_retry_may_overtake_the_report_of_its_failure) {
  write_handler(R"(((attempt == 2)) || answer '{"result":"retry"}')");
  EXPECT_EQ(run("seq 500 | millrace run --persistent --max-attempts 2 --backoff 0 -- ./job").status,
            0);
}

TEST_F(persistent, no_linger_outlasts_the_grace_of_a_stop) {
  write_handler("", "echo >>ending; sleep 1000");
  process runner = start("exec millrace run --persistent --linger 1h --grace 0 -- ./job", "a\n");
  ASSERT_TRUE(gets_lines("ending", 1));
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.wait(), 143);
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(persistent, an_answer_to_a_message_that_was_not_read_does_not_count) {
  given({"a"});
  write_job(R"(yes '{"result":"done"}')");
  EXPECT_THAT(drain("--max-attempts 1").err, HasSubstr("before it had read its message"));
  EXPECT_EQ(counts().dead, 1U);
}

TEST_F(persistent, a_handler_that_keeps_failing_is_started_less_and_less_often) {
  given({"a"});
  write_job("echo ${EPOCHREALTIME/[.,]} >>starts; exit 1");
  drain("--threads 1 --max-attempts 5");
  const std::vector<std::string> starts = lines_of(file("starts"));
  ASSERT_EQ(starts.size(), 5U);
  for (std::size_t i = 1; i < starts.size(); ++i) {
    EXPECT_GE(std::stoll(starts[i]) - std::stoll(starts[i - 1]), 25'000LL << i);
  }
}

TEST_F(persistent, a_handler_that_cannot_run_costs_no_attempt) {
  given({"a"});
  run("printf '#!/no/such/interpreter\\n' >job; chmod +x job");
  const shell_result result = drain();
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.err, HasSubstr("interpreter"));
  expect_untouched(1);
}

TEST_F(persistent, a_handler_that_does_not_flush_gets_a_hint) {
  given({"a"});
  const std::string handler =
      R"( -- env -u PYTHONUNBUFFERED python3 -c 'for line in open(0): print("{}")')";
  {
    const process worker = start("exec millrace work q --persistent" + handler);
    EXPECT_TRUE(says(worker, "flush"));
  }
  write_handler("await never");
  drain("--timeout 2s --max-attempts 1");
  EXPECT_THAT(dead_letters(),
              ElementsAre(::testing::Field(&dead_letter::reason, HasSubstr("flush"))));
}

TEST_F(persistent, what_an_idle_handler_says_is_passed_on) {
  given({"a"});
  write_handler(R"(echo '{"result":"done"}'; await go; echo later >&2; continue)");
  const process worker = start("exec millrace work q --persistent -- ./job");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  run("touch go");
  EXPECT_TRUE(says(worker, "later"));
}

TEST_F(persistent, a_stop_lets_the_message_finish_and_then_ends_the_input) {
  given({"a", "b"});
  write_handler("echo working >&2; await go", "touch ended");
  process worker = start("exec millrace work q --persistent --threads 1 -- ./job");
  ASSERT_TRUE(says(worker, "working\n"));
  worker.signal(SIGTERM);
  ASSERT_TRUE(says(worker, "stopping"));
  run("touch go");
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_TRUE(exists("ended"));
  expect_untouched(1);
}

TEST_F(persistent, the_end_of_the_grace_or_a_cancel_ends_the_handler) {
  given({"a", "b"});
  write_handler("echo $body >>seen; await never");
  process worker = start("exec millrace work q --persistent --threads 1 --grace 0 -- ./job");
  ASSERT_TRUE(gets_lines("seen", 1));
  run("millrace cancel q 1");
  ASSERT_TRUE(gets_lines("seen", 2));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_TRUE(listed_processes_end());
  expect_untouched(1);
}

TEST_F(persistent, handlers_never_outlive_the_worker) {
  write_handler("trap '' TERM; sleep 1000 & echo $! >>pids", "await never");
  given({"a"});
  EXPECT_THAT(drain("--linger 100ms --kill-after 100ms").err, HasSubstr("still running"));
  EXPECT_TRUE(listed_processes_end());
  given({"b"});
  {
    const process killed = start("exec millrace work q --persistent -- ./job");
    ASSERT_TRUE(gets_lines("pids", 4));
  }
  EXPECT_TRUE(listed_processes_end());
}

TEST_F(persistent, keys_keep_their_order_through_run) {
  write_handler(R"(echo "$line" >>seen)");
  std::string table = "k,n\n";
  for (int n = 0; n < 400; ++n) {
    table += std::to_string(n % 3) + ',' + std::to_string(n) + '\n';
  }
  EXPECT_EQ(run("millrace run --csv --key-field k --threads 4 --persistent -- ./job", table).status,
            0);
  std::map<std::string, int> last;
  const std::vector<std::string> seen = lines_of(file("seen"));
  ASSERT_EQ(seen.size(), 400U);
  for (const std::string& line : seen) {
    const auto request = nlohmann::json::parse(line);
    const int id = std::stoi(request["id"].get<std::string>());
    EXPECT_LT(std::exchange(last[request["key"]], id), id);
  }
}

TEST_F(persistent, arguments_are_left_alone_and_options_for_single_jobs_are_refused) {
  write_handler(R"(echo "$*" >seen)");
  run("millrace run --persistent -- ./job {} {name}", "a\n");
  EXPECT_EQ(file("seen"), "{} {name}\n");
  for (const char* option : {"--template", "-I %", "--no-stdin", "--group"}) {
    EXPECT_THAT(refusal("millrace work q --persistent "s + option + " -- ./job"),
                HasSubstr("--persistent"));
  }
}

TEST_F(persistent, the_examples_work) {
  for (const auto& [program, script] :
       {std::pair{"python3", "handler.py"}, {"node", "handler.js"}}) {
    run("rm -f q*");
    given({"one", "", "two"});
    const shell_result result =
        run("millrace work -q q --persistent --threads 1 --until-empty -- "s + program + " " +
            source_path("examples/handlers/"s + script));
    EXPECT_THAT(result.err, AllOf(HasSubstr("ONE\n"), HasSubstr("TWO\n")));
    EXPECT_THAT(dead_letters(), ElementsAre(::testing::Field(&dead_letter::reason, "it is empty")));
    EXPECT_EQ(counts().ready, 0U);
  }
}

using persistent_timing = persistent;

TEST_F(persistent_timing, messages_that_waited_for_handlers_to_start_still_keep_the_rate) {
  given({"a", "b", "c", "d"});
  write_job(R"(echo >>pids; until (($(wc -l <pids) == 4)); do sleep 0.01; done
    while read -r; do echo ${EPOCHREALTIME/[.,]} >>starts; echo '{"result":"done"}'; done)");
  EXPECT_EQ(drain("--threads 4 --rate 4/s").status, 0);
  const std::vector<std::string> starts = lines_of(file("starts"));
  ASSERT_EQ(starts.size(), 4U);
  EXPECT_GE(std::stoll(starts.back()) - std::stoll(starts.front()), 600'000);
}

TEST_F(persistent_timing, the_cpu_time_of_live_handlers_counts_in_the_diagnosis) {
  const std::string threads = std::to_string(2 * available_cpus());
  given(std::vector<std::string>(100 * available_cpus(), "a"));
  write_job(R"(python3 -c '
import time
for line in open(0):
    end = time.process_time() + 0.02
    while time.process_time() < end: pass
    print("{\"result\":\"done\"}", flush=True)'; exit)");
  EXPECT_THAT(drain("--threads " + threads).err, HasSubstr("The CPU is the limit"));
}

TEST(prefetch_tuner, holds_many_short_jobs_and_no_long_one) {
  cli::prefetch_tuner tuner([] { return std::size_t{4}; });
  std::vector<std::size_t> sizes;
  std::chrono::steady_clock::time_point now;
  for (const std::chrono::microseconds length : {50'000us, 4000us, 4100us, 0us, 21'000us}) {
    tuner.record(length, now += 1s, [&](std::size_t size) { sizes.push_back(size); });
  }
  EXPECT_THAT(sizes, ElementsAre(16, 512, 0));
}

}  // namespace
}  // namespace millrace::test
