#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

#include "queues/sqlite/connection.hpp"

// The queue file's format, which docs/queue-file.md describes.
namespace millrace::detail::sqlite {

/// The values of the `suspicion` columns.
enum suspicion : std::int64_t {
  none = 0,
  suspected = 1,  ///< A worker died while it held the message.
  poison = 2,     ///< A worker died while it ran the message alone.
};

/// Connects to the queue at `file`, first creating it if the options allow. A file that is anything
/// but a queue of this format is refused and left as it was.
[[nodiscard]] std::unique_ptr<connection> open_queue_file(const std::filesystem::path& file,
                                                          const queue_options& options);

/// A worker holds a message's headers in memory as it does the body, so they have a limit too.
inline constexpr std::size_t max_headers_size = std::size_t{1} << 20U;

/// The defect of encoded headers of `size` bytes, which is more than that.
[[nodiscard]] std::string oversize_headers_reason(std::size_t size);

[[nodiscard]] std::string encode_headers(const header_map& headers);

/// Nothing if `encoded` is not what encode_headers writes.
[[nodiscard]] std::optional<header_map> decode_headers(std::string_view encoded);

/// The wall clock, in the unit of the `since` and `due` columns: milliseconds from 1970.
[[nodiscard]] std::int64_t wall_time();

}  // namespace millrace::detail::sqlite
