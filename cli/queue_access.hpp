#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::cli {

/// What every subcommand needs to reach its queue.
struct queue_access {
  std::string address{};
  std::string password_file{};
  queue_options options{};

  /// Exactly one of these holds.
  [[nodiscard]] bool is_file() const;
  [[nodiscard]] bool is_postgres() const;
  [[nodiscard]] bool is_broker() const;

  /// "file", "PostgreSQL", "ActiveMQ" or "RabbitMQ".
  [[nodiscard]] std::string_view kind_name() const;

  /// The password comes from the file, or else from MILLRACE_PASSWORD, or else from the address.
  [[nodiscard]] std::unique_ptr<queue> open() const;

  /// As open, and warns if the queue did not exist, where that can be told.
  [[nodiscard]] std::unique_ptr<queue> open_expecting_messages() const;

  /// As open, for a subcommand that has no business creating a queue.
  [[nodiscard]] std::unique_ptr<queue> open_existing() const;

  /// What open_existing passes to open_queue. The password may come from a pipe, so whoever opens
  /// the queue more than once keeps this.
  [[nodiscard]] queue_options options_for_existing() const;

  /// These throw unsupported_control for what this kind of queue never has. They need no
  /// connection, so a refusal creates nothing and waits for nothing.
  void require_controls_of(const message& model) const;
  void require_admin() const;
};

}  // namespace millrace::cli
