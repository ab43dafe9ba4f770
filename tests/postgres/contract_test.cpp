#include "postgres/fixture.hpp"
#include "queues/contract/control_contract.hpp"
#include "queues/contract/statistics_contract.hpp"
#include "queues/random_user.hpp"

namespace millrace::test {
namespace {

// The queues share one database, so each test also shows that they keep apart.
queue_site fresh_postgres_queue() {
  return {postgres_address(shared_postgres_port()) + "?queue=" + unique_name()};
}

INSTANTIATE_TEST_SUITE_P(postgres, queue_contract,
                         testing::Values(queue_kind{fresh_postgres_queue}));
INSTANTIATE_TEST_SUITE_P(postgres, control_contract,
                         testing::Values(queue_kind{fresh_postgres_queue}));
INSTANTIATE_TEST_SUITE_P(postgres, statistics_contract,
                         testing::Values(queue_kind{fresh_postgres_queue}));

TEST(a_memory_queue_and_postgres, answer_the_same_random_operations_alike) {
  for (int round = 0; round < 8 && !HasFailure(); ++round) {
    expect_the_meaning_of_memory(fresh_postgres_queue().open(), numbering::with_gaps);
  }
}

}  // namespace
}  // namespace millrace::test
