#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

#include "queues/broker/retry_metadata.hpp"

namespace millrace::detail::amqp {

/// What a message's properties say.
struct decoded_headers {
  /// The sender's headers and properties, as text. A nested table or array has no text.
  header_map headers{};
  retry_metadata metadata{};  ///< Its id is never empty.
  int priority = 0;
  bool has_delivery_count = false;  ///< As on a quorum queue's redelivery.
};

[[nodiscard]] decoded_headers decode_headers(std::string_view properties);

/// Where a message goes.
struct destination {
  std::string queue{};
  /// Whether it is one of the queues beside the user's, where the sender's expiry must not apply.
  bool aside = false;
  /// How long it stays in a queue that then passes it back to the user's.
  std::optional<std::chrono::milliseconds> delay{};
};

/// The properties of a new, persistent message. Throws queue_error if AMQP can't carry a header.
[[nodiscard]] std::string new_properties(const header_map& headers, std::string_view id,
                                         std::uint8_t priority, const destination& to);

/// The properties of a persistent copy that `user` publishes, with new metadata.
[[nodiscard]] std::string copy_properties(std::string_view original, const retry_metadata& metadata,
                                          const destination& to, std::string_view user);

}  // namespace millrace::detail::amqp
