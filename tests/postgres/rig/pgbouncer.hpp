#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "support/process.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {

/// A PgBouncer on loopback, before every database of one server, that lets the user postgres in
/// without a password. It runs until this is destroyed, or the thread that made it ends.
///
/// Thread safety: any thread may call any member.
class pgbouncer {
 public:
  /// `pool_mode` is session, transaction or statement. Returns once it listens, or throws
  /// std::runtime_error.
  pgbouncer(std::uint16_t server_port, const std::string& pool_mode);

  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// All that it has logged.
  [[nodiscard]] std::string log() const { return process_ ? process_->errors() : ""; }

 private:
  const scratch_directory directory_{"/tmp"};  // The user postgres may not be able to reach TMPDIR.
  std::uint16_t port_ = 0;
  std::optional<process> process_;
};

}  // namespace millrace::test
