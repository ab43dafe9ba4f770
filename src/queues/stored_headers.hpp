#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

// The `headers` column of a file and of PostgreSQL: names and values in turn, each as a netstring.
namespace millrace::detail {

/// A worker holds a message's headers in memory as it does the body, so they have a limit too.
inline constexpr std::size_t max_headers_size = std::size_t{1} << 20U;

/// Throws queue_error if any message's headers come to more than that once they are encoded.
void require_headers_within_limit(std::span<const message> batch);

[[nodiscard]] std::string encode_headers(const header_map& headers);

/// Nothing if `encoded` is not what encode_headers writes.
[[nodiscard]] std::optional<header_map> decode_headers(std::string_view encoded);

/// Gives a delivery its headers, or a defect unless it has one. `encoded` may have been left out if
/// its `size` is past the limit.
void read_headers(std::string_view encoded, std::size_t size, delivery& loan);

}  // namespace millrace::detail
