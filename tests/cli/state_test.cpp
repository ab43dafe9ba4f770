#include <set>

#include "shell.hpp"

namespace millrace::test {
namespace {

using ::testing::UnorderedElementsAre;

class state : public shell {
 protected:
  state() { write_job(R"(echo "$1"; [[ ! -e "$1.fails" ]])"); }

  std::vector<std::string> ran(const std::string& input, const std::string& rest = "-- ./job") {
    return lines_of(run("millrace run --state s " + rest, input).out);
  }
};

TEST_F(state, the_same_command_runs_only_what_has_not_succeeded_however_the_input_changes) {
  run("touch b.fails");
  EXPECT_THAT(ran("a\nb\nc\n"), UnorderedElementsAre("a", "b", "c"));
  run("rm b.fails");
  EXPECT_THAT(ran("d\nc\r\nb\na\n"), UnorderedElementsAre("b", "d"));
  const shell_result last = run("millrace run --state s --threads 3 -- ./job; ls", "a\nb\nc\nd\n");
  EXPECT_EQ(last.out, "job\ns\n");
  EXPECT_THAT(last.err, HasSubstr("0 done, 0 failed, 4 done before"));
}

TEST_F(state, identical_lines_are_separate_jobs) {
  EXPECT_THAT(ran("a\na\n"), ElementsAre("a", "a"));
  EXPECT_THAT(ran("a\nb\na\na\n"), UnorderedElementsAre("a", "b"));
  EXPECT_THAT(ran("a\na\na\n"), IsEmpty());
}

TEST_F(state, a_success_of_this_run_does_not_stand_for_a_later_identical_line) {
  write_job("echo $1; touch $1");
  EXPECT_EQ(run("echo z | millrace run --state s -- ./job >/dev/null; "
                "{ printf 'a\\nb\\n'; await b; echo a; } | millrace run --state s --key k -- ./job")
                .out,
            "a\nb\na\n");
}

TEST_F(state, a_command_that_uses_the_number_makes_it_part_of_the_job) {
  run("touch 1a.fails");
  EXPECT_THAT(ran("a\na\n", "-- ./job {seq}{}"), UnorderedElementsAre("1a", "2a"));
  EXPECT_THAT(ran("a\na\n", "-- ./job {seq}{}"), ElementsAre("1a"));
}

TEST_F(state, a_unique_field_names_a_job_whatever_else_its_record_says) {
  const std::string rest = "--csv --unique-field id -- ./job {field.v}";
  EXPECT_THAT(ran("id,v\n1,a\n1,b\n,c\n,c\n", rest), UnorderedElementsAre("a", "c", "c"));
  EXPECT_THAT(ran("v,id\nchanged,1\nnew,2\n", rest), ElementsAre("new"));
  EXPECT_EQ(run("millrace run " + rest, "id,v\n1,a\n1,b\n").out, "a\n");
}

TEST_F(state, kills_lose_no_job_and_repeat_only_those_that_were_running) {
  write_job("echo $1 >>ran");
  const std::string command = "exec millrace run in --state s --threads 4 -- ./job";
  run("seq 200 >in");
  for (const int lines : {20, 60, 110}) {
    const process doomed = start(command);
    ASSERT_TRUE(gets_lines("ran", lines));
  }
  EXPECT_EQ(run(command).status, 0);
  const std::vector<std::string> all = lines_of(file("ran"));
  EXPECT_EQ(std::set(all.begin(), all.end()).size(), 200U);
  EXPECT_LE(all.size(), 200U + (3 * 4));
}

TEST_F(state, a_job_whose_output_was_still_waiting_for_its_turn_runs_again_after_a_kill) {
  write_job("[[ $1 != a ]] || await go; echo $1");
  const std::string command = "exec millrace run --state s -k --threads 2 --job-log log -- ./job";
  {
    const process doomed = start(command, "a\nb\nc\n");
    ASSERT_TRUE(gets_lines("log", 2));
  }
  EXPECT_EQ(run("touch go; " + command, "a\nb\nc\n").out, "a\nb\nc\n");
}

TEST_F(state, a_job_whose_output_could_not_be_written_has_not_succeeded) {
  for (const std::string order : {"", "-k"}) {
    EXPECT_THAT(refusal("rm -f s; millrace run --state s " + order + " -- ./job >/dev/full", "a\n"),
                HasSubstr("standard output"));
    EXPECT_THAT(ran("a\n"), ElementsAre("a"));
  }
}

TEST_F(state, a_file_that_was_made_for_another_command_is_refused) {
  ran("a\n", "-- ./job 'x y'");
  for (const char* other : {"-- ./job x y", "-- echo 'x y'", "--stdin -- ./job 'x y'",
                            "-I x -- ./job 'x y'", "--header a=b -- ./job 'x y'"}) {
    EXPECT_THAT(refusal("millrace run --state s "s + other, "a\n"),
                HasSubstr("made for another command: -- ./job 'x y'"));
  }
  EXPECT_THAT(ran("a\n", "--timeout 9 --rate 5/s -- ./job 'x y'"), IsEmpty());
}

TEST_F(state, a_command_that_started_no_job_can_be_put_right) {
  EXPECT_THAT(refusal("millrace run --state s --csv -- ./job {field.nmae}", "name,n\na,1\n"),
              HasSubstr("nmae"));
  EXPECT_THAT(ran("name,n\na,1\n", "--csv -- ./job {field.name}"), ElementsAre("a"));
}

TEST_F(state, any_other_file_is_refused_and_left_as_it_is) {
  for (const char* make :
       {"echo precious >s", "echo a | millrace push s", "sqlite3 s 'CREATE TABLE t (x)'"}) {
    run("rm -f s*; "s + make);
    const std::string before = file("s");
    EXPECT_THAT(refusal("millrace run --state s -- true", "a\n"),
                HasSubstr("not a millrace state file"));
    EXPECT_EQ(file("s"), before);
  }
  EXPECT_THAT(refusal("millrace run --state . -- true"), HasSubstr("not a millrace state file"));
  EXPECT_THAT(refusal("millrace run --state no/s -- true"), HasSubstr("state file no/s"));
  EXPECT_EQ(run("rm s*; touch s; millrace run --state s -- echo", "a\n").out, "a\n");
}

TEST_F(state, options_that_could_confuse_one_job_with_another_are_refused) {
  EXPECT_THAT(refusal("millrace run --state s --from-line 2 -- true"), HasSubstr("--from-line"));
  EXPECT_THAT(refusal("millrace run --state s --csv --unique-field a -- touch {seq}"),
              HasSubstr("{seq}"));
}

TEST_F(state, a_later_format_is_refused) {
  ran("a\n");
  EXPECT_THAT(refusal("sqlite3 s 'PRAGMA user_version = 2'; millrace run --state s -- ./job"),
              HasSubstr("format 2"));
}

TEST_F(state, two_runs_never_share_a_file) {
  write_job("echo >>started; await go");
  const std::string command = "exec millrace run --state s -- ./job";
  for (const int round : {1, 2}) {  // A new file, and then one that was left by a kill.
    const process first = start(command, "a\n");
    ASSERT_TRUE(gets_lines("started", round));
    EXPECT_THAT(refusal(command, "a\n"), HasSubstr("another run is using it"));
  }
}

TEST_F(state, a_stored_file_of_format_1_opens_whole) {
  run("cp " + source_path("tests/cli/stored/state-format-1") + " s");
  EXPECT_THAT(ran("id,v\n1,changed\n2,b\n3,c\n,x\n,x\n,x\n",
                  "--csv --unique-field ID --header 'a=b c' -I % -- ./job {field.v} \"it's\""),
              UnorderedElementsAre("c", "x"));
}

}  // namespace
}  // namespace millrace::test
