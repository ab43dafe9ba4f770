#include <string>

#include "queues/contract/control_contract.hpp"
#include "queues/contract/statistics_contract.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

queue_site fresh_queue_file() {
  static const scratch_directory home;
  static int files = 0;
  return {home / (std::to_string(++files) + ".db")};
}

INSTANTIATE_TEST_SUITE_P(file, control_contract, testing::Values(queue_kind{fresh_queue_file}));
INSTANTIATE_TEST_SUITE_P(file, statistics_contract, testing::Values(queue_kind{fresh_queue_file}));

}  // namespace
}  // namespace millrace::test
