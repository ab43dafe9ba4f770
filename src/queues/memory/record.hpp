#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <millrace/queue_admin.hpp>

namespace millrace::detail::memory {

using message_id = std::int64_t;
using worker_id = std::uint64_t;
using steady_clock = std::chrono::steady_clock;
using wall_clock = std::chrono::system_clock;

enum class suspicion {
  none,
  suspected,  ///< A worker vanished while it held the message.
  poison,     ///< A worker vanished while it ran the message alone.
};

/// A message, and all that the queue knows of it.
struct record {
  message_id id = 0;
  message content{};  ///< Without `delay` and `at`.
  message_state state = message_state::ready;
  suspicion suspected = suspicion::none;
  unsigned deferrals = 0;
  std::string last_error{};
  wall_clock::time_point pushed{};
  /// Its push, or the end of its push's delay. Unset during that delay.
  std::optional<steady_clock::time_point> first_ready{};

  // While it is delayed, it waits for both clocks, so that a step of one can't start it early.
  steady_clock::time_point due{};
  std::optional<wall_clock::time_point> not_before{};

  // While it is in flight.
  worker_id worker = 0;
  wall_clock::time_point started{};
  bool isolated = false;
  bool cancelled = false;

  /// As a handler sees it.
  [[nodiscard]] message delivered() const {
    message copy = content;
    copy.unique.clear();
    return copy;
  }
};

}  // namespace millrace::detail::memory
