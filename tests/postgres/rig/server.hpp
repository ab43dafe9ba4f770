#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/scratch_directory.hpp"

namespace millrace::test {

/// A PostgreSQL on loopback that nobody else uses, and so the only kind that can be stopped or
/// reconfigured. It runs until this is destroyed or the process ends, even by SIGKILL. Only members
/// of the role `guarded` need a password. Each call that fails throws std::runtime_error.
///
/// Thread safety: one thread at a time.
class postgres_server {
 public:
  /// `settings` are lines of postgresql.conf.
  explicit postgres_server(const std::vector<std::string>& settings = {});
  postgres_server(const postgres_server&) = delete;
  postgres_server& operator=(const postgres_server&) = delete;
  ~postgres_server();

  /// Ends every session, and returns once the server is down.
  void stop();

  /// The same with no checkpoint, so that the next start must recover from the write-ahead log.
  void crash();

  /// Returns once it takes connections again, on the same port.
  void start();

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// All that it has logged, over every start.
  [[nodiscard]] std::string log() const;

 private:
  const scratch_directory directory_;
  std::uint16_t port_ = 0;
};

/// The port of the server that CTest starts for all the tests. Throws if there is none.
[[nodiscard]] std::uint16_t shared_postgres_port();

/// `postgresql://USER@127.0.0.1:PORT/DATABASE`, with nothing escaped.
[[nodiscard]] std::string postgres_address(std::uint16_t port,
                                           const std::string& database = "postgres",
                                           const std::string& user = "postgres");

}  // namespace millrace::test
