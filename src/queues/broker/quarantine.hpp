#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "queues/broker/message.hpp"

namespace millrace::detail {

/// Records at the broker that a suspect is running alone.
///
/// The suspect moves to the isolated queue, and is held from there under the same receipt. So
/// whatever is found there as redelivered was running alone when its worker went away.
///
/// Thread safety: one thread at a time.
class quarantine {
 public:
  /// Returns the copy that moves the suspect in.
  [[nodiscard]] message_copy admit(std::uint64_t receipt, message_ptr suspect,
                                   retry_metadata metadata) {
    receipt_ = receipt;
    awaited_id_ = metadata.id;
    return {.original = std::move(suspect),
            .metadata = std::move(metadata),
            .to = queue_role::isolated,
            .claim = unique_id()};
  }

  /// The suspect's receipt, if `found` in the isolated queue is the copy that was admitted.
  [[nodiscard]] std::optional<std::uint64_t> claim(const received_message& found) {
    if (found.redelivered != redelivery::none || awaited_id_ != found.metadata.id) {
      return std::nullopt;
    }
    awaited_id_.reset();
    return receipt_;
  }

  /// The copy that returns any other message from the isolated queue. Poison goes to the main queue
  /// too, where a consumer makes it a dead letter and counts it as one.
  [[nodiscard]] static message_copy evict(const message_ptr& found, bool poison) {
    return {.original = found, .metadata = poison ? found->metadata.as_poison() : found->metadata};
  }

  /// Ends the isolation, if it is this receipt's.
  void release(std::uint64_t receipt) {
    if (receipt_ == receipt) {
      *this = {};
    }
  }

  [[nodiscard]] bool occupied() const { return receipt_.has_value(); }

 private:
  std::optional<std::uint64_t> receipt_;
  std::optional<std::string> awaited_id_;
};

}  // namespace millrace::detail
