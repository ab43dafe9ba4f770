// A queue on a small disk that is really full.

#include "cli/shell.hpp"

namespace millrace::test {
namespace {

class a_full_disk : public shell {
 protected:
  void SetUp() override {
    if (run("mkdir disk; unshare --map-root-user --mount mount -t tmpfs tmpfs disk").status != 0) {
      GTEST_SKIP() << "user namespaces are not allowed here";
    }
  }

  /// Runs a script that has a disk of 4 MiB in `disk`, and stops at the first failure. `fill` takes
  /// what is left of the disk, and `overfill WIDTH` pushes numbers until that is refused.
  shell_result run_on_disk(const std::string& script) const {
    write_job(R"(
      set -e
      mount -t tmpfs -o size=4m tmpfs disk
      fill() { cat /dev/zero >> disk/filler 2> /dev/null || true; }
      export -f fill
      overfill() { ! seq -f "%-$1.0f" 1000000 | millrace push disk/q 2> push.err; }
    )" + script);
    const shell_result result = run("unshare --map-root-user --mount ./job");
    EXPECT_EQ(result.status, 0) << result.err;
    return result;
  }

  /// How many messages the refused push says went in.
  std::string pushed() const {
    const std::string said = file("push.err");
    EXPECT_THAT(said, HasSubstr("the disk is full; pushed "));
    return std::to_string(std::stoul(said.substr(said.find("pushed ") + 7)));
  }
};

TEST_F(a_full_disk, that_a_push_filled_is_worked_off_and_then_takes_pushes_again) {
  const shell_result result = run_on_disk(R"(
    overfill 9000
    fill
    millrace work disk/q --until-empty -- sh -c 'read n; echo $n' | sort -n
    rm disk/filler
    seq 100 | millrace push disk/q)");
  EXPECT_NE(pushed(), "0");
  EXPECT_EQ(result.out, run("seq " + pushed()).out);
}

TEST_F(a_full_disk, that_jobs_keep_filling_is_worked_off_and_refuses_pushes) {
  const shell_result result = run_on_disk(R"(
    seq 50 | millrace push disk/q
    millrace work disk/q --threads 1 --until-empty -- bash -c 'echo $1; fill' sh {}
    overfill 1)");
  EXPECT_EQ(result.out, run("seq 50").out);
  EXPECT_EQ(pushed(), "0");
}

TEST_F(a_full_disk, keeps_its_reserve_from_other_programs_while_the_queue_is_merely_open) {
  const shell_result result = run_on_disk(R"(
    seq 50 | millrace push disk/q
    fill
    await end | millrace push disk/q &
    until [[ -s disk/q-shm ]]; do kill -0 $!; sleep 0.01; done
    millrace status disk/q > /dev/null
    fill
    millrace work disk/q --threads 1 --until-empty -- echo {}
    touch end; wait)");
  EXPECT_EQ(result.out, run("seq 50").out);
}

TEST_F(a_full_disk, gets_back_what_a_refused_push_took) {
  const shell_result result = run_on_disk(R"(
    { head -c 2500000 /dev/zero | millrace push disk/q --whole; } 2> push.err || true
    du -sk disk)");
  EXPECT_EQ(pushed(), "0");
  EXPECT_LT(std::stoi(result.out), 400);
}

TEST_F(a_full_disk, is_worked_off_after_a_kill_by_a_worker_that_takes_more_than_fits_at_once) {
  const shell_result result = run_on_disk(R"(
    seq -f %-2000.0f 400 | millrace push disk/q
    millrace work disk/q --threads 1 --queue-capacity 300 -- sh -c 'kill -KILL $PPID' || true
    fill
    millrace work disk/q --queue-capacity 1000 --until-empty -- sh -c 'read n; echo $n' | sort -n)");
  EXPECT_EQ(result.out, run("seq 400").out);
}

TEST_F(a_full_disk, lets_dead_letters_be_made_listed_retried_and_purged) {
  const shell_result result = run_on_disk(R"(
    seq -f %-3000.0f 200 | millrace push disk/q
    fail_all() { fill; ! millrace work disk/q --until-empty --max-attempts 1 -- false 2> /dev/null; }
    fail_all
    millrace dead list disk/q --null | tr -cd '\0' | wc -c
    fill; millrace dead retry disk/q 2>&1
    fail_all
    fill; millrace dead purge disk/q 2>&1
    fill; millrace status disk/q --json)");
  EXPECT_THAT(lines_of(result.out),
              ElementsAre("200", HasSubstr("200 dead letters made ready"),
                          HasSubstr("200 dead letters deleted"),
                          R"({"ready":0,"in_flight":0,"delayed":0,"dead":0,)"
                          R"("oldest_ready_age_seconds":null,"paused":false,)"
                          R"("limits":{"rate":null,"concurrency":null},"workers":[]})"));
}

TEST_F(a_full_disk, that_is_a_limit_on_file_size_is_worked_off_too) {
  const shell_result result = run(R"(
    ulimit -f 1500
    seq -f %-9000.0f 1000 | millrace push q
    millrace work q --until-empty -- true)");
  EXPECT_THAT(result.err, AllOf(HasSubstr("File too large"), Not(HasSubstr("pushed 0"))));
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(counts(), empty_queue);
}

}  // namespace
}  // namespace millrace::test
