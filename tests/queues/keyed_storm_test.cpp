#include "queues/rig/keyed_storm.hpp"

#include <chrono>
#include <random>
#include <string>

#include <gtest/gtest.h>

#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

TEST(a_queue_file_under_kills, loses_nothing_and_keeps_its_keys_and_its_limit) {
  const unsigned seed = std::random_device{}();
  SCOPED_TRACE("seed " + std::to_string(seed));
  const scratch_directory home;
  const trace_damage damage = keyed_storm({home / "jobs.db"}, seed).run(30);
  EXPECT_GT(damage.failed, 0);
  EXPECT_EQ(damage.lost, 0);
  EXPECT_EQ(damage.out_of_order, 0);
  EXPECT_EQ(damage.overlaps, 0);
  EXPECT_EQ(damage.over_limit, 0);
}

/// Of four jobs over two keys, with two allowed at once, and a kill at time 100.
trace_damage damage_in(const std::string& output) {
  trace_audit audit;
  audit.add(output, std::chrono::nanoseconds(100));
  return audit.damage(4, 2, 2);
}

TEST(a_trace_audit, counts_a_job_that_never_finished_as_lost) {
  const trace_damage damage = damage_in(
      "began 0 1\nfailed 0 2\nbegan 0 3\nfinished 0 4\nbegan 1 5\nbegan 2 6\nfailed 2 7\n");
  EXPECT_EQ(damage.lost, 3);
  EXPECT_EQ(damage.cut_off, 1);
  EXPECT_EQ(damage.out_of_order + damage.overlaps + damage.over_limit, 0);
}

TEST(a_trace_audit, finds_a_job_that_passes_a_retry_and_one_that_repeats_too_late) {
  EXPECT_EQ(damage_in("began 0 1\nfailed 0 2\nbegan 2 3\n").out_of_order, 1);
  EXPECT_EQ(damage_in("began 0 1\nfinished 0 2\nbegan 2 3\nfinished 2 4\nbegan 0 5\n").out_of_order,
            1);
}

TEST(a_trace_audit, takes_a_job_that_was_cut_off_to_run_until_the_kill) {
  const trace_damage damage = damage_in("began 0 1\nbegan 1 2\nbegan 0 99\nbegan 1 101\n");
  EXPECT_EQ(damage.overlaps, 1);
  EXPECT_EQ(damage.over_limit, 1);
  EXPECT_EQ(damage.most_at_once, 3);
}

}  // namespace
}  // namespace millrace::test
