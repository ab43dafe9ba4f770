#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

// The `headers` column: names and values in turn, each as a netstring.
namespace millrace::detail::sqlite {

/// A worker holds a message's headers in memory as it does the body, so they have a limit too.
inline constexpr std::size_t max_headers_size = std::size_t{1} << 20U;

/// The defect of encoded headers of `size` bytes, which is more than that.
[[nodiscard]] std::string oversize_headers_reason(std::size_t size);

[[nodiscard]] std::string encode_headers(const header_map& headers);

/// Nothing if `encoded` is not what encode_headers writes.
[[nodiscard]] std::optional<header_map> decode_headers(std::string_view encoded);

}  // namespace millrace::detail::sqlite
