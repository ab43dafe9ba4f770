#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "queues/size_limit.hpp"

namespace millrace::detail {

/// The last error of a suspect.
inline constexpr std::string_view worker_died_reason = "its worker died";

/// The line that is logged when a dead worker's messages have been made ready.
[[nodiscard]] inline std::string recovery_report(std::size_t messages) {
  return "recovered " + std::to_string(messages) + (messages == 1 ? " message" : " messages") +
         " from a worker that died";
}

/// The defect of a poison message: one that was isolated and never settled.
inline constexpr std::string_view poison_reason =
    "the worker crashed, was killed or was cut off while this message ran alone";

/// Why no handler may see a message, as far as every kind of queue agrees. Empty if one may.
[[nodiscard]] inline std::string defect_of(bool poison, std::size_t body_size,
                                           std::size_t body_limit) {
  if (poison) {
    return std::string(poison_reason);
  }
  return body_size > body_limit ? oversize_reason(body_size, body_limit) : std::string();
}

}  // namespace millrace::detail
