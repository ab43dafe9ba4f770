#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <millrace/queue.hpp>

#include "queues/sqlite/connection.hpp"

// The queue file's format, which docs/queue-file-format.md describes.
namespace millrace::detail::sqlite {

/// The values of the `suspicion` columns.
enum suspicion : std::int64_t {
  none = 0,
  suspected = 1,  ///< A worker died while it held the message.
  poison = 2,     ///< A worker died while it ran the message alone.
};

/// Connects to the queue at `file`, first creating it if the options allow, or upgrading it. A file
/// that is anything but a queue of this format or an earlier one is refused and left as it was.
[[nodiscard]] std::unique_ptr<connection> open_queue_file(const std::filesystem::path& file,
                                                          const queue_options& options);

}  // namespace millrace::detail::sqlite
