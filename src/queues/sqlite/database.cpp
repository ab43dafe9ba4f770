#include "queues/sqlite/database.hpp"

#include <system_error>
#include <utility>

#include <sqlite3.h>

#include "queues/sqlite/polling.hpp"
#include "queues/sqlite/vfs/vfs.hpp"

namespace millrace::detail::sqlite {
namespace {

/// SQLite binds a null pointer as NULL, and an empty view may have one.
const char* never_null(std::string_view bytes) {
  return bytes.empty() ? "" : bytes.data();
}

std::string cause_of(int status, sqlite3* connection, const file_label& file) {
  switch (status & 0xff) {
    case SQLITE_NOTADB:
      return "the file is not a millrace " + file.kind;
    case SQLITE_CORRUPT:
      return "the file is damaged";
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: {
      const int code = sqlite3_system_errno(connection);
      const std::string cause = sqlite3_errstr(status);
      return code == 0 ? cause : cause + ": " + std::generic_category().message(code);
    }
    default:
      return sqlite3_errmsg(connection);
  }
}

}  // namespace

void rows::resetter::operator()(sqlite3_stmt* statement) const noexcept {
  sqlite3_reset(statement);
}

bool rows::next() {
  const int status = sqlite3_step(statement_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    owner_->check(status);
  }
  return status == SQLITE_ROW;
}

std::int64_t rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view rows::bytes(int column) const {
  const void* data = sqlite3_column_blob(statement_.get(), column);
  // Null is also how SQLite says that it had no memory, which must not pass for an empty body.
  if (data == nullptr && sqlite3_errcode(sqlite3_db_handle(statement_.get())) == SQLITE_NOMEM) {
    owner_->check(SQLITE_NOMEM);
  }
  return {static_cast<const char*>(data),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

bool rows::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

void rows::bind(int index, std::int64_t value) {
  owner_->check(sqlite3_bind_int64(statement_.get(), index, value));
}

void rows::bind(int index, std::string_view text) {
  owner_->check(sqlite3_bind_text64(statement_.get(), index, never_null(text), text.size(),
                                    SQLITE_STATIC, SQLITE_UTF8));
}

void rows::bind(int index, blob value) {
  owner_->check(sqlite3_bind_blob64(statement_.get(), index, never_null(value.bytes),
                                    value.bytes.size(), SQLITE_STATIC));
}

void database::closer::operator()(sqlite3* connection) const noexcept {
  sqlite3_close(connection);
}

void database::closer::operator()(sqlite3_stmt* statement) const noexcept {
  sqlite3_finalize(statement);
}

/// Changes a connection's timeout for as long as it lives.
class database::scoped_timeout {
 public:
  scoped_timeout(database& db, std::chrono::milliseconds timeout) : db_(db) {
    db_.timeout_ = timeout;
  }
  ~scoped_timeout() { db_.timeout_ = default_timeout; }

  scoped_timeout(const scoped_timeout&) = delete;
  scoped_timeout& operator=(const scoped_timeout&) = delete;

 private:
  database& db_;
};

database::database(const std::filesystem::path& file, bool create, const char* vfs)
    : name_(file.string()) {
  // An absolute path can't be taken for ":memory:" or a "file:" URI.
  open(std::filesystem::absolute(file), create, vfs);
}

database::database(const std::filesystem::path& file, file_label name) : name_(std::move(name)) {
  open(file.empty() ? file : std::filesystem::absolute(file), true, nullptr);
}

void database::open(const std::filesystem::path& file, bool create, const char* vfs) {
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE |
                    (create ? SQLITE_OPEN_CREATE : 0);
  sqlite3* opened = nullptr;
  const int status = sqlite3_open_v2(file.c_str(), &opened, flags, vfs);
  connection_.reset(opened);
  check(status);
  sqlite3_extended_result_codes(opened, 1);
  sqlite3_busy_handler(opened, wait_for_lock, this);
}

int database::wait_for_lock(void* self, int waits_so_far) {
  auto& db = *static_cast<database*>(self);
  const auto now = std::chrono::steady_clock::now();
  if (waits_so_far == 0) {
    db.waiting_since_ = now;
  }
  if (now - db.waiting_since_ >= db.timeout_) {
    return 0;
  }
  pause_after(waits_so_far + 1);
  return 1;
}

bool database::checkpoint(checkpoint_mode mode, std::chrono::milliseconds timeout) {
  const scoped_timeout for_the_readers(*this, timeout);
  int frames = 0;
  int copied = 0;
  const int status =
      sqlite3_wal_checkpoint_v2(handle(), "main",
                                mode == checkpoint_mode::passive   ? SQLITE_CHECKPOINT_PASSIVE
                                : mode == checkpoint_mode::restart ? SQLITE_CHECKPOINT_RESTART
                                                                   : SQLITE_CHECKPOINT_TRUNCATE,
                                &frames, &copied);
  if ((status & 0xff) == SQLITE_BUSY) {
    return false;
  }
  check(status);
  return copied == frames;
}

sqlite3_stmt* database::prepared(const char* sql) {
  auto& statement = statements_[sql];
  if (!statement) {
    sqlite3_stmt* fresh = nullptr;
    check(
        sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &fresh, nullptr));
    statement.reset(fresh);
  }
  return statement.get();
}

std::string database::start_of_blob(const char* table, const char* column, std::int64_t row,
                                    std::size_t size) {
  sqlite3_blob* opened = nullptr;
  check(sqlite3_blob_open(handle(), "main", table, column, row, 0, &opened));
  const std::unique_ptr<sqlite3_blob, int (*)(sqlite3_blob*)> value(opened, sqlite3_blob_close);
  std::string start(size, '\0');
  check(sqlite3_blob_read(value.get(), start.data(), static_cast<int>(size), 0));
  return start;
}

// A read lasts for as long as any statement is unfinished.
rows database::snapshot() {
  rows unfinished = query("SELECT EXISTS (SELECT 1 FROM sqlite_schema)");
  unfinished.next();
  return unfinished;
}

void database::run_script(const std::string& sql) {
  check(sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t database::changes() const {
  return sqlite3_changes(connection_.get());
}

std::int64_t database::last_id() const {
  return sqlite3_last_insert_rowid(connection_.get());
}

void database::fail(const std::string& cause) const {
  throw file_error(name_, cause);
}

void database::check(int status) const {
  if (status == SQLITE_OK) {
    return;
  }
  if (status == SQLITE_IOERR) {
    vfs::rethrow_failure();
  }
  if ((status & 0xff) == SQLITE_BUSY) {
    throw locked_error(name_);
  }
  if (status == SQLITE_FULL) {
    throw_errno(name_, "write to", ENOSPC);
  }
  fail(cause_of(status, handle(), name_));
}

transaction::transaction(database& db, std::chrono::milliseconds timeout) : db_(db) {
  const database::scoped_timeout for_the_lock(db, timeout);
  db.run("BEGIN IMMEDIATE");
}

transaction::~transaction() {
  // After a commit, and after some errors, no transaction is open any more.
  if (sqlite3_get_autocommit(db_.connection_.get()) == 0) {
    sqlite3_exec(db_.connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

void transaction::commit() {
  db_.run("COMMIT");
}

}  // namespace millrace::detail::sqlite
