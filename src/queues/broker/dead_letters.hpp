#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include <millrace/queue.hpp>

#include "queues/broker/client.hpp"

namespace millrace::detail {

/// No broker lets its queues be read in full without taking from them, and one that counts
/// deliveries drops a letter that was returned too often. So each letter is replaced by a copy at
/// the back, which after a whole pass leaves them as they were.
struct dead_letter_pass {
  /// What is to replace a letter, if anything.
  std::function<std::optional<message_copy>(const message_ptr&)> replace{};
  /// Called for a letter that was replaced as asked. It may take long, or throw.
  std::function<void(const message_ptr&)> replaced = [](const message_ptr&) {};
};

/// Goes once through the letters that are dead when it starts.
using dead_letter_cursor = std::function<void(const dead_letter_pass&)>;

// As in `queue`. A letter that is stored in parts is put together, and counts as one.

void list_dead_letters(const dead_letter_cursor& run,
                       const std::function<void(const dead_letter&)>& visit);

[[nodiscard]] std::uint64_t retry_dead_letters(const dead_letter_cursor& run,
                                               const broker_client& client);

}  // namespace millrace::detail
