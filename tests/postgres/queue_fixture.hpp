#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <gmock/gmock.h>

#include <millrace/queue_admin.hpp>

#include "postgres/fixture.hpp"
#include "queues/contract/borrower.hpp"
#include "queues/contract/contract.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {

inline auto fails_with(const std::string& cause) {
  return testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr(cause));
}

/// A new queue on the shared server, and a connection of a user's own.
class postgres_queue_test : public testing::Test {
 protected:
  /// The queue's address, by way of a proxy or a pooler if its port is given.
  [[nodiscard]] std::string address(std::uint16_t port = shared_postgres_port()) const {
    return postgres_address(port) + "?queue=" + name;
  }

  /// Calls millrace.push with the queue's name and these further arguments.
  std::string push_in(sql_session& session, const std::string& arguments) const {
    return session.run("SELECT millrace.push('" + name + "', " + arguments + ')');
  }

  const std::string name = unique_name();
  const std::unique_ptr<queue> jobs = open_queue(address());
  sql_session user{postgres_address(shared_postgres_port())};
};

}  // namespace millrace::test
