// The queue in memory and the queue file are written apart, so each is a check on the other.

#include "queues/random_user.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

TEST(a_memory_queue_and_a_queue_file, answer_the_same_random_operations_alike) {
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    const scratch_directory home;
    expect_the_meaning_of_memory(open_queue(home / "jobs.db", {.sync = false}),
                                 numbering::from_one);
  }
}

}  // namespace
}  // namespace millrace::test
