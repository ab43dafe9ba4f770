#include "queues/sqlite/format.hpp"

#include <charconv>
#include <chrono>

#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/file_path.hpp"
#include "queues/sqlite/polling.hpp"

namespace millrace::detail::sqlite {
namespace {

constexpr std::int64_t application_id = 0x4d6c7251;  // "MlrQ"
constexpr std::int64_t format_version = 1;

// A message is written once, and a small row in one of the other four tables is its state. So a
// change of state never rewrites a body, and each state is counted without a look at the others.
constexpr const char* schema = R"(
CREATE TABLE messages (
  id INTEGER PRIMARY KEY AUTOINCREMENT, headers BLOB NOT NULL, body BLOB NOT NULL);
CREATE TABLE ready (
  id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, suspicion INTEGER NOT NULL);
CREATE TABLE in_flight (
  id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, suspicion INTEGER NOT NULL,
  worker INTEGER NOT NULL, isolated INTEGER NOT NULL);
CREATE TABLE delayed (
  id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, since INTEGER NOT NULL, due INTEGER NOT NULL);
CREATE INDEX delayed_by_since ON delayed (since);
CREATE INDEX delayed_by_due ON delayed (due);
CREATE TABLE dead (
  id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, reason TEXT NOT NULL);
)";

/// True for a queue of this format, and false for a database with nothing in it. Throws otherwise.
bool holds_queue(database& db) {
  rows facts = db.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
      " FROM pragma_application_id, pragma_user_version");
  facts.next();
  const std::int64_t id = facts.integer(0);
  const std::int64_t version = facts.integer(1);
  if (id == 0 && version == 0 && facts.integer(2) == 0) {
    return false;
  }
  if (id != application_id || version < 1) {
    db.fail("the file is not a millrace queue, but some other SQLite database");
  }
  if (version > format_version) {
    db.fail("the file has a newer format (version " + std::to_string(version) +
            ") than this millrace knows (version " + std::to_string(format_version) + ")");
  }
  return true;
}

// When two connections make this change at once, SQLite fails one without waiting for the lock.
void use_write_ahead_log(database& db, const std::string& file) {
  const bool changed = poll_for(database::default_timeout, [&] {
    try {
      db.run_script("PRAGMA journal_mode = WAL");
      return true;
    } catch (const busy_error&) {
      return false;
    }
  });
  if (!changed) {
    throw locked_error(file);
  }
  db.run_script("PRAGMA schema_version");  // The first read opens the log.
}

void append_netstring(std::string& out, std::string_view bytes) {
  out.append(std::to_string(bytes.size())).append(":").append(bytes).append(",");
}

std::optional<std::string_view> take_netstring(std::string_view& in) {
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(in.data(), in.data() + in.size(), size);
  in.remove_prefix(static_cast<std::size_t>(end - in.data()));
  if (error != std::errc{} || in.size() < 2 || size > in.size() - 2 || in[0] != ':' ||
      in[size + 1] != ',') {
    return std::nullopt;
  }
  const std::string_view bytes = in.substr(1, size);
  in.remove_prefix(size + 2);
  return bytes;
}

}  // namespace

std::unique_ptr<connection> open_queue_file(const std::filesystem::path& file,
                                            const queue_options& options) {
  check_path(file, options.create);
  auto opened = std::make_unique<connection>(file, options);
  database& db = opened->db();
  const bool exists = holds_queue(db);
  if (!exists && !options.create) {
    throw empty_file_error(file);
  }

  db.run_script(options.sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  // Some builds of SQLite zero what is deleted, which would write every body a second time.
  db.run_script("PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 8388608");
  use_write_ahead_log(db, file);

  if (!exists) {
    opened->write(connection::purpose::push, database::default_timeout, [&] {
      if (!holds_queue(db)) {  // Another process may have come first.
        db.run_script(schema + ("PRAGMA application_id = " + std::to_string(application_id)) +
                      "; PRAGMA user_version = " + std::to_string(format_version));
      }
    });
  }
  return opened;
}

std::string oversize_headers_reason(std::size_t size) {
  return "a message's headers are too large: " + std::to_string(size) +
         " bytes, and the limit is " + std::to_string(max_headers_size);
}

std::string encode_headers(const header_map& headers) {
  std::string encoded;
  for (const auto& [name, value] : headers) {
    append_netstring(encoded, name);
    append_netstring(encoded, value);
  }
  return encoded;
}

std::optional<header_map> decode_headers(std::string_view encoded) {
  header_map headers;
  while (!encoded.empty()) {
    const auto name = take_netstring(encoded);
    const auto value = take_netstring(encoded);
    if (!name || !value) {
      return std::nullopt;
    }
    headers.emplace(*name, *value);
  }
  return headers;
}

std::int64_t wall_time() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::floor<std::chrono::milliseconds>(now).count();
}

}  // namespace millrace::detail::sqlite
