#include "queues/sqlite/first_release.hpp"

#include <cstdint>

#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::detail::sqlite {
namespace {

/// The values of millrace_settings.release_1.
enum presence : std::int64_t { gone = 0, possible = 1, fenced_out = 2 };

// For a worker that had read the version, and not yet taken its lock, when we looked for it.
constexpr const char* fence = R"(
CREATE TRIGGER millrace_release_1_fence BEFORE INSERT ON in_flight WHEN new.worker <= 1 << 62
BEGIN SELECT RAISE(ABORT, 'the file now has format 2: upgrade this worker'); END;
UPDATE millrace_settings SET release_1 = 2;
)";

// What we recorded of the messages that such a worker then finished.
constexpr const char* clean_up = R"(
DELETE FROM millrace_details WHERE id NOT IN (SELECT id FROM messages)
  AND (key IS NULL OR phase = 2);
DELETE FROM millrace_claims WHERE (id, worker) NOT IN (SELECT id, worker FROM in_flight);
DELETE FROM millrace_pushes AS push WHERE NOT EXISTS (
  SELECT 1 FROM messages WHERE messages.id >= push.id AND messages.id < ifnull(
    (SELECT min(id) FROM millrace_pushes WHERE id > push.id), 1 << 62));
DROP TRIGGER IF EXISTS millrace_release_1_fence;
UPDATE millrace_settings SET release_1 = 0;
)";

std::int64_t presence_in(database& db) {
  return db.number("SELECT release_1 FROM millrace_settings");
}

// Every connection to a file in WAL mode holds this lock from its first read.
bool is_alone(connection& file) {
  return file.file().locked_by_others(lock_ranges::shared) == lock_type::none;
}

}  // namespace

void exclude_first_release(connection& file, const worker_liveness& workers) {
  database& db = file.db();
  if (presence_in(db) != possible) {
    return;
  }
  if (workers.any_of_first_release() && !is_alone(file)) {
    db.fail(
        "a worker of millrace 1.0 is running in this directory, and would ignore keys, priorities,"
        " delays, unique values, limits, a pause or a cancel: stop it, and try again");
  }
  db.run_script(fence);
}

void forget_first_release_if_alone(connection& file) {
  database& db = file.db();
  if (presence_in(db) != gone && is_alone(file)) {
    file.write(connection::purpose::maintenance, database::default_timeout,
               [&] { db.run_script(clean_up); });
  }
}

}  // namespace millrace::detail::sqlite
