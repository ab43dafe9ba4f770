#include "queues/sqlite/vfs/log_stamp.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "queues/sqlite/vfs/log_reader.hpp"

namespace millrace::detail::sqlite {
namespace {

// Offsets in the database's header.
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

bool is_foreign(const file_handle& log, const file_handle& database) {
  const std::optional<header_commit> first = log_reader(log).next();
  if (!first) {
    return false;
  }
  const database_header header = header_of(database);
  const log_stamp stamp = stamp_in(header);
  const std::uint64_t token = stamp_in(first->header).token;
  // SQLite's own restore writes a backup, token and all, through the log, as the next schema.
  const bool restored =
      first->has_every_page && schema_cookie_in(first->header) == schema_cookie_in(header) + 1;
  // After a checkpoint, the file has the token of whichever commit was copied last.
  return token != 0 && token != stamp.token && !restored && !has_token(log, stamp.token) &&
         !(stamp.phase == log_stamp::phase_type::starting && has_token(log, stamp.previous));
}

}  // namespace millrace::detail::sqlite
