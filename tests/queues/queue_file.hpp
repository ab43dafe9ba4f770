#pragma once

#include <fstream>
#include <iterator>
#include <string>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>

#include "queues/contract/contract.hpp"
#include "queues/contract/running_consumer.hpp"
#include "queues/forked_child.hpp"
#include "queues/rig/worker_process.hpp"
#include "queues/sqlite/database.hpp"
#include "queues/system_calls.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {

/// A path at which there is nothing yet, and ways to look at and tamper with what comes to be.
class a_queue_file : public testing::Test {
 protected:
  void TearDown() override {
    failing_disk::make_room();
    during_flush = nullptr;
    file_system_type = 0;
  }

  static auto fails_with(const std::string& cause) {
    return testing::ThrowsMessage<queue_error>(testing::HasSubstr(cause));
  }

  /// A plain SQLite connection, such as an operator's shell.
  detail::sqlite::database raw() const { return {path, true}; }

  /// What the sqlite3 program prints for `command`, which must succeed.
  static std::string sqlite3_shell(const std::string& file, const std::string& command) {
    process shell({"sqlite3", "-cmd", ".timeout 60000", file, command});
    EXPECT_EQ(shell.wait(), 0) << shell.errors();
    return shell.output();
  }

  std::string contents() const {
    std::ifstream in(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }

  const scratch_directory home;
  const std::string path = home / "jobs.db";
  journal seen;
};

}  // namespace millrace::test
