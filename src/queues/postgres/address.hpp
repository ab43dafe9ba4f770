#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail::postgres {

/// With a key, it has to fit in an index entry.
inline constexpr std::size_t max_queue_name_size = 255;

struct address {
  std::string queue;
  std::map<std::string, std::string> settings;  ///< By libpq's keywords.
};

/// Takes `queue=NAME` from a URI, and leaves the rest to libpq. Throws a queue_error that quotes
/// nothing that could be part of a password.
[[nodiscard]] address parse_address(std::string_view text, const queue_options& options);

/// Throws queue_error if no queue can have this name.
void require_valid_name(std::string_view queue);

}  // namespace millrace::detail::postgres
