#pragma once

#include <cstdint>
#include <memory>

#include "queues/postgres/connection.hpp"

namespace millrace::detail::postgres {

/// A worker's two connections, which are made and replaced together. With one, a long exchange
/// would hold up the renewal of the lease.
struct worker_session {
  /// Throws server_error, or queue_error if a pooler shares them with other clients.
  worker_session(const address& server, const connection::wait_check& check);

  std::int64_t id;
  std::unique_ptr<connection> control;  ///< It holds the lock that shows the worker to be alive.
  std::unique_ptr<connection> work;
};

/// A positive number that no other worker or session has, even after a failover.
[[nodiscard]] std::int64_t random_id();

}  // namespace millrace::detail::postgres
