#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include <millrace/queue.hpp>

#include "queues/broker/endpoint.hpp"
#include "queues/broker/retry_metadata.hpp"

namespace millrace::detail {

/// What a broker's "redelivered" flag says. We return a message in place only to keep the order of
/// its group, so that on any other the flag means that its holder went away.
enum class redelivery {
  none,
  holder_lost,  ///< A worker died, or lost its connection, while holding it.
  unexplained,  ///< The broker has restarted, and may flag what it never delivered.
};

/// A message that a broker has lent. Each client adds what it needs to copy and acknowledge one.
///
/// Thread safety: it is shared as const, and any thread may then use it.
struct received_message {
  virtual ~received_message() = default;

  [[nodiscard]] virtual std::string body() const = 0;

  header_map headers;       ///< The sender's, as a handler sees them.
  retry_metadata metadata;  ///< Its id is never empty.
  std::size_t size = 0;     ///< Of the body.
  std::string key;          ///< Empty also for a group whose name the broker does not show.
  int priority = 0;
  queue_role source = queue_role::main;
  std::string subscription;
  redelivery redelivered = redelivery::none;
  /// Unless empty, why only the broker has the whole message, so that no copy can replace it.
  std::string why_incomplete;
};

using message_ptr = std::shared_ptr<const received_message>;

/// A message that is ours to lend, and its history as we know it.
struct held_message {
  message_ptr original{};
  retry_metadata metadata{};
};

/// What is to replace a message.
struct message_copy {
  message_ptr original{};
  retry_metadata metadata{};
  queue_role to = queue_role::main;
  interval delay{};                   ///< For the delayed queue.
  std::string claim{};                ///< For the isolated queue: see receiver::fetch_isolated.
  std::optional<std::string> body{};  ///< Instead of the original's.

  [[nodiscard]] std::size_t size() const { return body ? body->size() : original->size; }
};

}  // namespace millrace::detail
