#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "queues/sqlite/vfs/file_handle.hpp"

namespace millrace::detail::sqlite {

using database_header = std::array<char, 100>;
using log_header = std::array<char, 32>;

[[nodiscard]] std::uint32_t big_endian_at(const char* bytes);

/// A commit that wrote the database's header.
struct header_commit {
  database_header header{};
  bool has_every_page = false;
};

/// Reads a write-ahead log as SQLite's "Database File Format" defines it, for a look at it before
/// SQLite acts on it. As in SQLite, the log ends at the first frame whose checksum is wrong.
///
/// Thread safety: one thread at a time.
class log_reader {
 public:
  /// `log` must outlive it.
  explicit log_reader(const file_handle& log);

  /// The next commit that wrote the header, if there is one.
  [[nodiscard]] std::optional<header_commit> next();

 private:
  [[nodiscard]] bool read_frame();
  void add_to_checksum(std::span<const char> bytes);
  [[nodiscard]] bool checksum_is(const char* stored) const;

  const file_handle& log_;
  log_header header_;
  std::array<std::uint32_t, 2> checksum_{};
  std::vector<char> frame_;  // Empty if the log's header is not valid.
  std::int64_t offset_ = sizeof(log_header);
};

}  // namespace millrace::detail::sqlite
