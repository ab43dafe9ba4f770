#pragma once

#include <cstddef>

#include <millrace/queue.hpp>

namespace millrace::cli {

/// About how much memory a message takes, beyond what an empty one does.
[[nodiscard]] inline std::size_t size_of(const message& held) {
  std::size_t bytes = held.body.size() + held.key.size() + held.unique.size();
  for (const auto& [name, value] : held.headers) {
    bytes += sizeof(header_map::value_type) + name.size() + value.size();
  }
  return bytes;
}

}  // namespace millrace::cli
