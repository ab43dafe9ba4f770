#pragma once

#include <cstddef>

#include <millrace/queue.hpp>

namespace millrace::detail {

/// What a message counts for against a byte budget.
[[nodiscard]] inline std::size_t message_bytes(const message& content) noexcept {
  std::size_t bytes = content.body.size();
  for (const auto& [name, value] : content.headers) {
    bytes += name.size() + value.size();
  }
  return bytes;
}

}  // namespace millrace::detail
