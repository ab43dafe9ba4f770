#include "shell.hpp"

namespace millrace::test {
namespace {

using working = shell;
using working_timing = shell;

TEST_F(working, runs_each_message_once_and_sums_up) {
  const shell_result result =
      run("seq 200 | millrace push q && millrace work q --threads 8 --until-empty -- echo {} | "
          "sort -n | cmp - <(seq 200)");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("200 done, 0 retried, 0 dead, 0 given back"));
  EXPECT_THAT(result.err, Not(HasSubstr("\033")));
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(working, quiet_says_nothing_when_all_is_well) {
  EXPECT_EQ(run("seq 3 | millrace push -q q; millrace work q -q --until-empty -- true").err, "");
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(working, a_body_arrives_unchanged_as_one_argument) {
  const std::string body = "a  b 'c' \"d\" $(touch oops) `x` \\ {} * ; \n\xFF";
  given({body});
  EXPECT_EQ(run("millrace work q --until-empty -- printf '<%s>' {} x{}y{} '' [a,b] -- --help").out,
            "<" + body + "><x" + body + "y" + body + "><><[a,b]><--><--help>");
  EXPECT_FALSE(exists("oops"));
}

TEST_F(working, a_body_that_cannot_be_an_argument_is_whole_on_standard_input) {
  const std::string large(3'000'000, 'x');
  given({large, "a\0b"s, ""});
  EXPECT_TRUE(run("millrace work q --threads 1 --until-empty -- cat").out == large + "a\0b"s);
}

TEST_F(working, a_body_that_cannot_be_an_argument_is_a_dead_letter_that_says_why) {
  given({std::string(3'000'000, 'x'), "a\0b"s, "fine"});
  const shell_result result = run("millrace work q --until-empty -- echo {}");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "fine\n");
  const auto letters = dead_letters();
  ASSERT_EQ(letters.size(), 2U);
  EXPECT_THAT(letters[0].reason, HasSubstr("too long for an argument"));
  EXPECT_THAT(letters[1].reason, HasSubstr("NUL"));
  EXPECT_EQ(letters[0].content.attempt, 1U);
}

TEST_F(working, a_body_is_not_copied_into_more_placeholders_than_an_argument_holds) {
  const process worker = start("exec millrace work q -- echo $(printf '{}%.0s' {1..2000})");
  given({"a"});
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  const std::size_t before = peak_memory(worker);
  given({std::string(100'000, 'x')});
  ASSERT_TRUE(eventually([&] { return counts().dead == 1U; }));
  EXPECT_LT(peak_memory(worker) - before, 25'000'000U);
}

TEST_F(working_timing, a_stopped_batch_says_how_many_remain) {
  given({"a", "b", "c"});
  write_job("kill $PPID; exec sleep 1000");
  const shell_result result =
      run("millrace work q -q --threads 1 --grace 0 --until-empty -- ./job");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("stopped; 3 messages remain in the queue"));
}

TEST_F(working, a_batch_warns_only_if_it_had_to_create_its_queue) {
  const std::string batch = "millrace work q -q --until-empty --password-file <(echo x) -- true";
  const shell_result first = run(batch);
  EXPECT_EQ(first.status, 0);
  EXPECT_THAT(first.err, HasSubstr("created q, which did not exist"));
  EXPECT_EQ(run(batch).err, "");
}

TEST_F(working, a_batch_makes_a_queue_of_an_empty_file_or_database) {
  for (const char* empty : {": > q", "sqlite3 q vacuum"}) {
    const shell_result result =
        run("rm -f q*; "s + empty + " && millrace work q -q --until-empty -- true");
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.err, HasSubstr("created q")) << empty;
  }
}

TEST_F(working, a_job_may_ignore_its_input) {
  given({std::string(1'000'000, 'x'), std::string(1'000'000, 'y')});
  EXPECT_EQ(run("millrace work q --until-empty -- true").status, 0);
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(working, a_handler_that_cannot_run_is_explained_and_costs_no_attempt) {
  run(R"(touch plain; mkdir folder; echo true > bare; printf '#!/bin/sh\r\ntrue\r\n' > crlf
         chmod +x bare crlf)");
  for (const auto& [handler, cause] : {std::pair{"no-such-handler", "not found in PATH"},
                                       {"./missing", "no such file"},
                                       {"./plain", "not executable"},
                                       {"./folder", "directory"},
                                       {"./bare", "#!"},
                                       {"./crlf", "interpreter"}}) {
    given({"a", "b", "c"});
    EXPECT_THAT(refusal("millrace work q --max-attempts 1 -- "s + handler),
                AllOf(HasSubstr(handler), HasSubstr(cause)));
    expect_untouched(3);
  }
}

TEST_F(working, a_handler_that_disappears_stops_the_worker_and_costs_no_attempt) {
  given({"a", "b", "c"});
  write_job("rm job");
  EXPECT_THAT(refusal("millrace work q --threads 1 -- ./job"), HasSubstr("can't run ./job"));
  expect_untouched(2);
}

TEST_F(working, a_handler_that_is_being_written_is_waited_for) {
  given({"a"});
  write_job("echo ran");
  std::ofstream writing(path("job"), std::ios::app);
  process worker = start("exec millrace work q --max-attempts 1 --until-empty -- ./job");
  ASSERT_TRUE(says(worker, "will keep trying"));
  writing.close();
  EXPECT_EQ(worker.wait(), 0);
  EXPECT_EQ(worker.output(), "ran\n");
}

TEST_F(working, a_job_knows_its_message_and_attempt) {
  write_job(R"(echo "$MILLRACE_MESSAGE_ID $MILLRACE_ATTEMPT $MILLRACE_HEADER_TRACE_ID $MINE"
               ((MILLRACE_ATTEMPT == 3)))");
  const shell_result result =
      run("echo a | millrace push q --header trace-id=t7; MINE=kept MILLRACE_ATTEMPT=9 "
          "millrace work q --backoff 1ms --until-empty -- ./job");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "1 1 t7 kept\n1 2 t7 kept\n1 3 t7 kept\n");
  EXPECT_THAT(result.err, HasSubstr("1 done, 2 retried"));
}

TEST_F(working, a_job_inherits_no_stray_descriptor) {
  given({"a", "b", "c", "d"});
  write_job("touch \"$1\"; await a; await d; exec ls -m /proc/self/fd");
  // The fourth descriptor is the one with which ls reads the folder.
  EXPECT_THAT(lines_of(run("millrace work q --threads 4 --metrics 127.0.0.1:0 --until-empty "
                           "-- ./job {} 7</dev/null")
                           .out),
              AllOf(::testing::SizeIs(4), ::testing::Each("0, 1, 2, 3")));
}

TEST_F(working, a_job_inherits_no_blocked_or_ignored_signal) {
  given({"a"});
  const auto masks = lines_of(run("env --ignore-signal=HUP,INT,QUIT,CHLD --block-signal=USR1 "
                                  "millrace work q --until-empty -- "
                                  "sed -nE 's/^Sig(Blk|Ign):\\s//p' /proc/self/status")
                                  .out);
  ASSERT_EQ(masks.size(), 2U);
  constexpr std::uint64_t reserved_by_glibc = 0x1'8000'0000;
  EXPECT_EQ(std::stoull(masks[0], nullptr, 16), 0U);
  EXPECT_EQ(std::stoull(masks[1], nullptr, 16) & ~reserved_by_glibc, 0U);
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(working, many_jobs_fit_under_a_low_file_limit_which_they_inherit) {
  write_job(R"(touch "$1"; await 40; ulimit -Sn)");
  EXPECT_THAT(lines_of(run("seq 40 | millrace push q; ulimit -Sn 64; "
                           "millrace work q --threads 40 --until-empty -- ./job {}")
                           .out),
              AllOf(::testing::SizeIs(40), ::testing::Each("64")));
  EXPECT_THAT(refusal("ulimit -n 64; millrace work q --threads 40 -- true"),
              HasSubstr("ulimit -n"));
}

TEST_F(working, a_worker_holds_only_its_threads_and_queue_capacity) {
  write_job("echo >> started; await go");
  process worker = start(
      "seq 100 | millrace push q; "
      "exec millrace work q --threads 3 --queue-capacity 2 --until-empty -- ./job");
  ASSERT_TRUE(gets_lines("started", 3));
  ASSERT_TRUE(eventually([&] { return counts().in_flight == 5U; }));
  EXPECT_THAT(run("millrace status q --json").out,
              ::testing::StartsWith(R"({"ready":95,"in_flight":5,"delayed":0,"dead":0,)"));
  EXPECT_EQ(file("started"), "\n\n\n");
}

TEST_F(working, an_oversized_message_is_a_dead_letter_and_the_next_runs) {
  given({std::string(2000, 'x'), "small"});
  const shell_result result = run("millrace work q --max-message-size 1KiB --until-empty -- cat");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.out, "small");
  EXPECT_THAT(dead_letters().at(0).reason, HasSubstr("1024"));
}

TEST_F(working_timing, threads_auto_grows_to_its_ceiling_for_jobs_that_wait) {
  write_job(R"(touch "running.$1"; sleep 0.05; set -- "$1" running.*; echo $(($# - 1)) >> seen
               rm "running.$1")");
  const process worker = start(
      "seq 5000 | millrace push q; exec millrace work q --threads auto --max-threads 3 -- ./job "
      "{}");
  ASSERT_TRUE(eventually([&] { return file("seen").find('3') != std::string::npos; }));
  EXPECT_THAT(lines_of(file("seen")), ::testing::Each(::testing::AnyOf("1", "2", "3")));
}

TEST_F(working_timing, threads_auto_makes_no_dead_letter_of_a_job_that_a_full_service_refuses) {
  write_job(
      R"(for slot in 1 2 3; do exec 9>slot$slot; flock -n 9 && exec sleep 0.05; done; exit 1)");
  const shell_result result =
      run("seq 150 | millrace push q -q; millrace work q --threads auto --max-threads 32 "
          "--max-attempts 1 --backoff 100ms --until-empty -- ./job");
  EXPECT_THAT(result.err, HasSubstr("150 done, 0 retried, 0 dead"));
  EXPECT_THAT(result.err, HasSubstr("the pool may have been too large"));
}

TEST_F(working_timing, the_summary_does_not_blame_the_producer_while_messages_wait) {
  for (const std::string threads : {"1", "64"}) {
    const shell_result result = run("seq 1500 | millrace push q -q; millrace work q --threads " +
                                    threads + " --queue-capacity 0 --until-empty -- true");
    EXPECT_THAT(result.err, HasSubstr("1500 done"));
    EXPECT_THAT(result.err, ::testing::Not(HasSubstr("producer is the limit")));
  }
}

TEST_F(working_timing, the_summary_says_what_limited_the_run) {
  const shell_result result =
      run("seq 40 | millrace push q -q; millrace work q --threads 1 --until-empty -- sleep 0.05");
  const std::vector<std::string> said = lines_of(result.err);
  ASSERT_GE(said.size(), 2U);
  EXPECT_THAT(said[said.size() - 2], HasSubstr("40 done"));
  EXPECT_THAT(said.back(), ::testing::ContainsRegex("limit|tell"));
}

TEST_F(working, metrics_pass_promtool_and_count_the_jobs) {
  given({"true", "true", "false"});
  const process worker =
      start("exec millrace work q --max-attempts 1 --metrics 127.0.0.1:0 -- env {}");
  ASSERT_TRUE(says(worker, "/metrics"));
  const std::string said = worker.errors();
  const std::size_t from = said.find("127.0.0.1:");
  const std::string address = said.substr(from, said.find("/metrics") - from);
  std::string scraped;
  ASSERT_TRUE(eventually([&] {
    scraped = run("curl -sS --noproxy '*' http://" + address + "/metrics").out;
    return ::testing::Value(scraped, AllOf(HasSubstr("deliveries_total{outcome=\"done\"} 2"),
                                           HasSubstr("deliveries_total{outcome=\"dead\"} 1"),
                                           HasSubstr("millrace_queue_messages{state=\"dead\"} 1")));
  })) << scraped;
  EXPECT_THAT(scraped, HasSubstr("millrace_pool_max_threads{pool=\"job\"}"));
  EXPECT_THAT(scraped, AllOf(HasSubstr("\nmillrace_held_messages "),
                             HasSubstr("\nmillrace_queue_paused 0\n"),
                             HasSubstr("\nmillrace_queue_oldest_ready_age_seconds 0\n")));
  const shell_result checked = run("promtool check metrics", scraped);
  EXPECT_EQ(checked.status, 0) << checked.out << checked.err;
  EXPECT_THAT(refusal("millrace work q --metrics " + address + " -- true"), HasSubstr("in use"));
}

TEST_F(working, no_socket_is_opened_unless_metrics_are_asked_for) {
  given({"a"});
  EXPECT_THAT(run("millrace work q --until-empty -- sh -c 'ls -l /proc/$PPID/fd'").out,
              AllOf(HasSubstr("pipe:"), Not(HasSubstr("socket:"))));
}

}  // namespace
}  // namespace millrace::test
