#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "queues/sqlite/vfs/file_handle.hpp"

namespace millrace::detail::sqlite {

/// What ties a database file to its write-ahead log. SQLite pairs the two by name alone: it lays
/// any log over any file, and does not miss one that is gone.
///
/// The stamp lies in bytes of the file's header that SQLite copies and otherwise ignores. Each time
/// the log starts over, the file gets a new token, and the first commit takes the header, with the
/// token, into the log. Then the file's phase is set to `logging`. The log's copy says `complete`,
/// so a checkpoint clears that again, whichever program makes it.
struct log_stamp {
  enum class phase_type : std::uint8_t {
    complete = 0,  ///< The file needs no log.
    starting = 1,  ///< The log may have the token yet, or still the previous one.
    logging = 2,   ///< The log with this token has commits that the file lacks.
  };

  std::uint64_t token = 0;  ///< Zero in a file that was never stamped, or was since vacuumed.
  std::uint64_t previous = 0;
  phase_type phase = phase_type::complete;

  friend bool operator==(const log_stamp&, const log_stamp&) = default;
};

[[nodiscard]] log_stamp read_stamp(const file_handle& database);
void write_stamp(file_handle& database, const log_stamp& stamp);

/// Makes the stamp in `first_page`, as read from the file, the one that belongs in the log.
void show_as_complete(std::span<char> first_page);

/// The token of the first commit in `log` that has one.
[[nodiscard]] std::optional<std::uint64_t> token_of(const file_handle& log);

/// Whether a commit in `log` has this token.
[[nodiscard]] bool has_token(const file_handle& log, std::uint64_t token);

/// Whether `log` was written for some other file, or for this one at another time. Requires that
/// the database's phase is not `logging`.
[[nodiscard]] bool is_foreign(const file_handle& log, const file_handle& database);

}  // namespace millrace::detail::sqlite
