#include "queues/sqlite/format.hpp"

#include <string>

#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/file_path.hpp"
#include "queues/sqlite/first_release.hpp"
#include "queues/sqlite/polling.hpp"

namespace millrace::detail::sqlite {
namespace {

constexpr std::int64_t application_id = 0x4d6c7251;  // "MlrQ"
constexpr std::int64_t format_version = 2;

// A message is written once, and a small row in one of the other four tables is its state. So a
// change of state never rewrites a body, and each state is counted without a look at the others.
constexpr const char* format_1 = R"(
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

// It only adds: the upgrade reads no message, and SQL that was written for format 1 still works.
// The prefix keeps clear of users' own tables.
constexpr const char* format_2 = R"(
CREATE TABLE millrace_details (
  id INTEGER PRIMARY KEY, key BLOB, priority INTEGER NOT NULL DEFAULT 0, unique_value BLOB,
  phase INTEGER NOT NULL DEFAULT 0, next INTEGER, due INTEGER,
  deferrals INTEGER NOT NULL DEFAULT 0, error TEXT);
CREATE INDEX millrace_inactive_by_key ON millrace_details (key)
  WHERE phase != 0 AND key IS NOT NULL;
CREATE UNIQUE INDEX millrace_details_by_unique_value ON millrace_details (unique_value)
  WHERE unique_value IS NOT NULL AND phase != 2;
CREATE TABLE millrace_ranked (
  id INTEGER PRIMARY KEY, attempt INTEGER NOT NULL, suspicion INTEGER NOT NULL,
  priority INTEGER NOT NULL);
CREATE INDEX millrace_ranked_by_priority ON millrace_ranked (priority DESC);
CREATE TABLE millrace_keys (key BLOB, id INTEGER, PRIMARY KEY (key, id)) WITHOUT ROWID;
CREATE TABLE millrace_blocked (id INTEGER PRIMARY KEY, priority INTEGER NOT NULL);
CREATE TABLE millrace_scheduled (
  id INTEGER PRIMARY KEY, due INTEGER NOT NULL, boot INTEGER NOT NULL, uptime INTEGER NOT NULL,
  dated INTEGER NOT NULL);
CREATE INDEX millrace_scheduled_by_uptime ON millrace_scheduled (boot, uptime) WHERE NOT dated;
CREATE INDEX millrace_scheduled_by_due ON millrace_scheduled (due);
CREATE TABLE millrace_cancelled (id INTEGER PRIMARY KEY);
CREATE TABLE millrace_pushes (id INTEGER PRIMARY KEY, at INTEGER NOT NULL);
CREATE TABLE millrace_workers (
  id INTEGER PRIMARY KEY, host TEXT NOT NULL, process INTEGER NOT NULL, started INTEGER NOT NULL,
  claimed INTEGER NOT NULL);
CREATE TABLE millrace_claims (
  id INTEGER, worker INTEGER, at INTEGER NOT NULL, PRIMARY KEY (id, worker)) WITHOUT ROWID;
CREATE TABLE millrace_settings (
  paused INTEGER NOT NULL, concurrency INTEGER NOT NULL,
  rate_starts INTEGER NOT NULL, rate_per INTEGER NOT NULL, rate_burst INTEGER NOT NULL,
  earned_wall INTEGER NOT NULL, earned_uptime INTEGER NOT NULL, boot INTEGER NOT NULL,
  revision INTEGER NOT NULL, release_1 INTEGER NOT NULL);
INSERT INTO millrace_settings VALUES (0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
CREATE TRIGGER millrace_push_time AFTER INSERT ON messages
WHEN (julianday('now') - 2440587.5) * 86400000
  - ifnull((SELECT at FROM millrace_pushes ORDER BY id DESC LIMIT 1), 0) NOT BETWEEN -1 AND 9
BEGIN
  REPLACE INTO millrace_pushes VALUES (new.id, round((julianday('now') - 2440587.5) * 86400000));
END;
CREATE TRIGGER millrace_dead_fence BEFORE DELETE ON dead
WHEN (SELECT phase FROM millrace_details WHERE id = old.id) = 2
  AND EXISTS (SELECT 1 FROM ready WHERE id = old.id)
BEGIN
  SELECT RAISE(ABORT, 'a dead letter has controls of format 2: retry it with a newer millrace');
END;
PRAGMA user_version = 2;
)";

/// The format of a queue, or 0 for a database with nothing in it. Throws for anything else.
std::int64_t version_of(database& db) {
  rows facts = db.query(
      "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)"
      " FROM pragma_application_id, pragma_user_version");
  facts.next();
  const std::int64_t id = facts.integer(0);
  const std::int64_t version = facts.integer(1);
  if (id == 0 && version == 0 && facts.integer(2) == 0) {
    return 0;
  }
  if (id != application_id || version < 1) {
    db.fail("the file is not a millrace queue, but some other SQLite database");
  }
  if (version > format_version) {
    db.fail("the file has a newer format (version " + std::to_string(version) +
            ") than this millrace knows (version " + std::to_string(format_version) + ")");
  }
  return version;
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

// One transaction, so a kill leaves one format or the other. Another process may have come first.
void bring_up_to_date(database& db) {
  const std::int64_t version = version_of(db);
  if (version == 0) {
    db.run_script(format_1 + ("PRAGMA application_id = " + std::to_string(application_id)));
  }
  if (version < 2) {
    db.run_script(format_2);
  }
  if (version == 1) {
    db.run("INSERT INTO millrace_pushes SELECT id, ? FROM messages ORDER BY id LIMIT 1",
           wall_time());
    db.run("UPDATE millrace_settings SET release_1 = 1");
  }
}

}  // namespace

std::unique_ptr<connection> open_queue_file(const std::filesystem::path& file,
                                            const queue_options& options) {
  check_path(file, options.create);
  auto opened = std::make_unique<connection>(file, options);
  database& db = opened->db();
  const std::int64_t version = version_of(db);
  if (version == 0 && !options.create) {
    throw empty_file_error(file);
  }

  db.run_script(options.sync ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  // Some builds of SQLite zero what is deleted, which would write every body a second time.
  db.run_script("PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 8388608");
  use_write_ahead_log(db, file);

  if (version < format_version) {
    opened->write(version == 0 ? connection::purpose::push : connection::purpose::maintenance,
                  database::default_timeout, [&] { bring_up_to_date(db); });
  }
  forget_first_release_if_alone(*opened);
  return opened;
}

}  // namespace millrace::detail::sqlite
