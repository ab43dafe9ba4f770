#pragma once

#include <cstdint>

#include "queues/sqlite/vfs/file_handle.hpp"

// What the locks on a queue's files mean. Other programs, and other releases, rely on each.
namespace millrace::detail::sqlite::lock_ranges {

// SQLite's, on the database file.
inline constexpr byte_range pending{.start = 0x40000000};
inline constexpr byte_range reserved{.start = pending.start + 1};
inline constexpr byte_range shared{.start = pending.start + 2, .length = 510};

// SQLite's, on the -shm file.
inline constexpr byte_range wal_slots{.start = 120, .length = 8};
inline constexpr byte_range wal_index_users{.start = 128};

// millrace's own. Each is a read lock, and its offset is the message.

/// A worker waits for the write lock. See write_scheduler.
inline constexpr byte_range worker_waiting{.start = std::int64_t{1} << 58};
/// Pushes wait until this microsecond from 1970. See write_scheduler.
inline constexpr byte_range pause_ends{.start = std::int64_t{1} << 59,
                                       .length = std::int64_t{1} << 59};
/// A hash of which three files a connection has open. See main_file.
inline constexpr byte_range file_sets{.start = std::int64_t{1} << 60,
                                      .length = std::int64_t{1} << 60};
/// A live worker's id. See worker_liveness.
inline constexpr byte_range workers{.start = (std::int64_t{1} << 62) + 1,
                                    .length = std::int64_t{1} << 61};

}  // namespace millrace::detail::sqlite::lock_ranges
