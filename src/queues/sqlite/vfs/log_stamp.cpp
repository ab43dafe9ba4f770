#include "queues/sqlite/vfs/log_stamp.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "queues/sqlite/vfs/log_reader.hpp"

namespace millrace::detail::sqlite {
namespace {

// Offsets in the database's header.
constexpr std::size_t change_counter_at = 24;
constexpr std::size_t schema_cookie_at = 40;
constexpr std::size_t token_at = 72;
constexpr std::size_t previous_at = 80;
constexpr std::size_t phase_at = 88;
constexpr std::size_t stamp_end = 89;

database_header header_of(const file_handle& database) {
  database_header header;
  database.read(header, 0);
  return header;
}

log_stamp stamp_in(const database_header& header) {
  log_stamp stamp{.phase = static_cast<log_stamp::phase_type>(header[phase_at])};
  std::memcpy(&stamp.token, &header[token_at], sizeof stamp.token);
  std::memcpy(&stamp.previous, &header[previous_at], sizeof stamp.previous);
  return stamp;
}

std::uint32_t schema_cookie_in(const database_header& header) {
  return big_endian_at(&header[schema_cookie_at]);
}

/// Whether `first`, the first commit of a log, changed the schema of the file with this header.
bool is_next_schema_of(const database_header& header, const header_commit& first) {
  const std::uint32_t cookie = schema_cookie_in(first.header);
  if (first.has_every_page) {
    // SQLite's own restore writes a backup through the log, with whatever token that has.
    return cookie == schema_cookie_in(header) + 1;
  }
  const std::uint32_t changes =
      big_endian_at(&first.header[change_counter_at]) - big_endian_at(&header[change_counter_at]);
  return stamp_in(first.header).token == stamp_in(header).token &&
         cookie > schema_cookie_in(header) && changes <= 1;
}

}  // namespace

log_stamp read_stamp(const file_handle& database) {
  return stamp_in(header_of(database));
}

void write_stamp(file_handle& database, const log_stamp& stamp) {
  database_header header{};
  std::memcpy(&header[token_at], &stamp.token, sizeof stamp.token);
  std::memcpy(&header[previous_at], &stamp.previous, sizeof stamp.previous);
  header[phase_at] = static_cast<char>(stamp.phase);
  database.write(std::span(header).subspan(token_at, stamp_end - token_at), token_at);
}

void show_as_complete(std::span<char> first_page) {
  if (first_page.size() >= stamp_end) {
    std::ranges::fill(first_page.subspan(previous_at, stamp_end - previous_at), '\0');
  }
}

std::optional<std::uint64_t> token_of(const file_handle& log) {
  const std::optional<header_commit> first = log_reader(log).next();
  return first ? std::optional(stamp_in(first->header).token) : std::nullopt;
}

bool has_token(const file_handle& log, std::uint64_t token) {
  log_reader commits(log);
  while (const std::optional<header_commit> commit = commits.next()) {
    if (stamp_in(commit->header).token == token) {
      return true;
    }
  }
  return false;
}

// A copy by SQLite's backup has the token of its original, but a schema cookie of its own.
bool is_foreign(const file_handle& log, const file_handle& database) {
  log_reader commits(log);
  std::optional<header_commit> commit = commits.next();
  const database_header header = header_of(database);
  if (!commit || stamp_in(commit->header).token == 0 || is_next_schema_of(header, *commit)) {
    return false;
  }
  // After a checkpoint, the file has the header of whichever commit was copied last.
  const log_stamp stamp = stamp_in(header);
  const bool starting = stamp.phase == log_stamp::phase_type::starting;
  for (; commit; commit = commits.next()) {
    const std::uint64_t token = stamp_in(commit->header).token;
    if (starting ? token == stamp.token || token == stamp.previous
                 : token == stamp.token &&
                       schema_cookie_in(commit->header) == schema_cookie_in(header)) {
      return false;
    }
  }
  return true;
}

}  // namespace millrace::detail::sqlite
