#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "queues/sqlite/errors.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace millrace::detail::sqlite {

/// Bytes to be bound as a BLOB. A plain string_view is bound as TEXT.
struct blob {
  std::string_view bytes;
};

[[nodiscard]] inline std::int64_t as_integer(std::size_t size) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX));
}

class database;

/// One execution of a statement. It, and any view that it returns, ends with this object.
class rows {
 public:
  rows(rows&&) noexcept = default;
  rows& operator=(rows&&) = delete;
  ~rows() = default;

  // Before the first row. They count from 1.
  void bind(int index, std::int64_t value);
  void bind(int index, std::string_view text);
  void bind(int index, blob value);

  /// Moves to the next row. False if there is none.
  bool next();
  [[nodiscard]] std::int64_t integer(int column) const;
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] bool is_null(int column) const;

 private:
  friend database;

  struct resetter {
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  rows(const database& owner, sqlite3_stmt* statement) : owner_(&owner), statement_(statement) {}

  const database* owner_;
  std::unique_ptr<sqlite3_stmt, resetter> statement_;
};

/// A writable SQLite connection whose errors are queue_errors that name the file and the cause.
///
/// Each `sql` must be a string that lasts and never changes: its address is the key to its prepared
/// statement. Bound bytes are not copied.
///
/// Thread safety: one thread at a time.
class database {
 public:
  /// How long a statement waits for another connection's lock, unless its caller says otherwise.
  static constexpr std::chrono::milliseconds default_timeout = std::chrono::minutes(1);

  /// `vfs` names a VFS to use in place of SQLite's default.
  database(const std::filesystem::path& file, bool create, const char* vfs = nullptr);

  /// For a file that is no queue, and that errors call `name`. With an empty path it is a temporary
  /// one, which has no name on the disk.
  database(const std::filesystem::path& file, file_label name);

  database(const database&) = delete;
  database& operator=(const database&) = delete;

  template <class... Values>
  [[nodiscard]] rows query(const char* sql, const Values&... values) {
    rows result(*this, prepared(sql));
    [[maybe_unused]] int index = 0;
    (result.bind(++index, values), ...);
    return result;
  }

  /// Runs a statement that returns no rows. Returns how many it changed.
  template <class... Values>
  std::int64_t run(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  /// Runs a query that returns one integer.
  template <class... Values>
  [[nodiscard]] std::int64_t number(const char* sql, const Values&... values) {
    rows result = query(sql, values...);
    result.next();
    return result.integer(0);
  }

  /// Runs a query that returns one integer, or no row, or NULL.
  template <class... Values>
  [[nodiscard]] std::optional<std::int64_t> first(const char* sql, const Values&... values) {
    rows result = query(sql, values...);
    return result.next() && !result.is_null(0) ? std::optional(result.integer(0)) : std::nullopt;
  }

  /// Runs a query that returns one text or blob. No row, or NULL, gives an empty string.
  template <class... Values>
  [[nodiscard]] std::string bytes(const char* sql, const Values&... values) {
    rows result = query(sql, values...);
    return result.next() ? std::string(result.bytes(0)) : std::string();
  }

  /// Runs a query that returns a column of integers.
  template <class... Values>
  [[nodiscard]] std::vector<std::int64_t> numbers(const char* sql, const Values&... values) {
    std::vector<std::int64_t> column;
    for (rows result = query(sql, values...); result.next();) {
      column.push_back(result.integer(0));
    }
    return column;
  }

  /// The first `size` bytes of a blob that has so many. The rest is not read.
  [[nodiscard]] std::string start_of_blob(const char* table, const char* column, std::int64_t row,
                                          std::size_t size);

  /// Until the result is destroyed, all queries see the file as it is now.
  [[nodiscard]] rows snapshot();

  /// Runs several statements, keeping none prepared.
  void run_script(const std::string& sql);

  [[nodiscard]] std::int64_t last_id() const;

  enum class checkpoint_mode { passive, restart, truncate };

  /// Copies the log into the file. False if others were in the way of any of that, for longer than
  /// `timeout`.
  bool checkpoint(checkpoint_mode mode, std::chrono::milliseconds timeout = {});

  [[nodiscard]] sqlite3* handle() const { return connection_.get(); }

  [[noreturn]] void fail(const std::string& cause) const;

 private:
  friend rows;
  friend class transaction;

  struct closer {
    void operator()(sqlite3* connection) const noexcept;
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  class scoped_timeout;

  void open(const std::filesystem::path& file, bool create, const char* vfs);
  static int wait_for_lock(void* self, int waits_so_far);
  sqlite3_stmt* prepared(const char* sql);
  [[nodiscard]] std::int64_t changes() const;
  void check(int status) const;

  file_label name_;
  std::chrono::milliseconds timeout_ = default_timeout;
  std::chrono::steady_clock::time_point waiting_since_;
  std::unique_ptr<sqlite3, closer> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, closer>> statements_;
};

/// Holds the write lock, and rolls back unless it is committed.
class transaction {
 public:
  /// Throws busy_error if the lock is not to be had within `timeout`.
  explicit transaction(database& db, std::chrono::milliseconds timeout = database::default_timeout);
  ~transaction();

  transaction(const transaction&) = delete;
  transaction& operator=(const transaction&) = delete;

  void commit();

 private:
  database& db_;
};

}  // namespace millrace::detail::sqlite
