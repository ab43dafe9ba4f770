#pragma once

#include <cstddef>
#include <span>
#include <stop_token>
#include <vector>

#include "queues/broker/client.hpp"
#include "queues/broker/reconnecting_connection.hpp"

namespace millrace::detail {

enum class copy_outcome {
  stored,
  set_aside,  ///< It is too large for the broker, and was stored as a dead letter in parts.
  refused,    ///< Its queue is full. Nothing was stored.
};

/// Stores copies, whatever their size.
///
/// A copy is larger than its original, so the broker may refuse it for good. Left in its queue the
/// original would come back for ever, or until a delivery limit dropped it.
///
/// Thread safety: one thread at a time.
class copy_writer {
 public:
  /// `client` must outlive it.
  explicit copy_writer(const broker_client& client, const std::stop_token& abandoned = {});

  /// Stores one or more from the start of `copies`, and returns an outcome for each of those. After
  /// connection_lost or another queue_error, any of them may or may not have been stored.
  [[nodiscard]] std::vector<copy_outcome> store_some(std::span<const message_copy> copies);

  /// Stores it as it is, unless it is too large. Throws queue_error if its queue is full.
  [[nodiscard]] bool store_whole(const message_copy& copy);

 private:
  [[nodiscard]] std::size_t batch_length(std::span<const message_copy> copies) const;
  [[nodiscard]] std::vector<bool> publish(std::span<const message_copy> batch);
  [[nodiscard]] copy_outcome set_aside(const message_copy& whole);
  [[nodiscard]] bool store_parts(const message_copy& whole, std::size_t count);

  static constexpr std::size_t smallest_part = 4096;

  const endpoint& target_;
  reconnecting_connection<publisher> link_;
  /// A refusal for size ends a whole batch, so a larger body than this is sent alone.
  std::size_t largest_stored_ = smallest_part;
  bool last_failed_ = false;
  unsigned hang_ups_ = 0;  ///< In a row, each on a body that was larger than any stored.
};

}  // namespace millrace::detail
