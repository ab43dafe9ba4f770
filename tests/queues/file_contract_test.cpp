#include "queues/contract/contract.hpp"
#include "queues/unsynced_queue.hpp"
#include "support/paths.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

queue_site fresh_file() {
  static const scratch_directory home;
  static int files = 0;
  return {home / (std::to_string(++files) + ".db")};
}

queue_site fresh_unsynced_file() {
  return {.address = std::string(unsynced_scheme) + fresh_file().address,
          .opener = open_unsynced,
          .worker = build_path("bin/unsynced_worker")};
}

INSTANTIATE_TEST_SUITE_P(file, queue_contract, testing::Values(queue_kind{fresh_file}));
INSTANTIATE_TEST_SUITE_P(unsynced, queue_contract,
                         testing::Values(queue_kind{fresh_unsynced_file}));

}  // namespace
}  // namespace millrace::test
