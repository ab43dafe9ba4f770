#include "queues/sqlite/states.hpp"

#include "queues/sqlite/format.hpp"
#include "queues/sqlite/push_times.hpp"

namespace millrace::detail::sqlite {
namespace {

void insert_ready(database& db, std::int64_t id, std::int64_t attempt, std::int64_t suspicion,
                  std::int64_t priority) {
  if (priority == 0) {
    db.run("REPLACE INTO ready VALUES (?, ?, ?)", id, attempt, suspicion);
  } else {
    db.run("REPLACE INTO millrace_ranked VALUES (?, ?, ?, ?)", id, attempt, suspicion, priority);
  }
}

/// The key's oldest active message, without its key.
std::optional<arrival> oldest_of(database& db, std::string_view key) {
  rows found = db.query(
      "SELECT id, priority FROM millrace_details WHERE key = ? AND phase = 0 ORDER BY id LIMIT 1",
      blob{key});
  if (!found.next()) {
    return std::nullopt;
  }
  return arrival{.id = found.integer(0), .priority = found.integer(1)};
}

/// Empty unless the message is active and has a key.
std::string active_key(database& db, std::int64_t id) {
  rows found = db.query("SELECT key FROM millrace_details WHERE id = ? AND phase = 0", id);
  return found.next() ? std::string(found.bytes(0)) : std::string();
}

bool unblock(database& db, std::int64_t id) {
  return db.run("DELETE FROM millrace_blocked WHERE id = ?", id) == 1;
}

void block(database& db, std::int64_t id) {
  db.run("REPLACE INTO millrace_blocked VALUES (?)", id);
}

bool exists(database& db, std::int64_t id) {
  return db.number("SELECT EXISTS (SELECT 1 FROM messages WHERE id = ?)", id) != 0;
}

}  // namespace

void make_ready(database& db, std::int64_t id, std::int64_t attempt, std::int64_t suspicion) {
  insert_ready(db, id, attempt, suspicion,
               db.number("SELECT (SELECT priority FROM millrace_details WHERE id = ?)", id));
}

bool take_turn(database& db, const arrival& next) {
  const std::optional<arrival> oldest = next.key.empty() ? std::nullopt : oldest_of(db, next.key);
  if (!oldest) {
    return true;
  }
  if (oldest->id < next.id) {
    return false;
  }
  const bool unstarted =
      db.run(oldest->priority == 0
                 ? "DELETE FROM ready WHERE id = ? AND attempt = 1 AND suspicion = 0"
                 : "DELETE FROM millrace_ranked WHERE id = ? AND attempt = 1 AND suspicion = 0",
             oldest->id) == 1;
  if (unstarted) {
    block(db, oldest->id);
  }
  return unstarted;
}

void enter(database& db, const arrival& next, bool has_turn) {
  if (has_turn) {
    insert_ready(db, next.id, 1, suspicion::none, next.priority);
  } else {
    block(db, next.id);
  }
}

void activate(database& db, std::int64_t id) {
  arrival next{.id = id};
  if (rows found = db.query("SELECT key, priority FROM millrace_details WHERE id = ?", id);
      found.next()) {
    next.key = found.bytes(0);
    next.priority = found.integer(1);
  }
  enter(db, next, take_turn(db, next));
  db.run("UPDATE millrace_details SET phase = 0 WHERE id = ?", id);
}

void pass_turn(database& db, std::string_view key) {
  if (const std::optional<arrival> next = oldest_of(db, key); next && unblock(db, next->id)) {
    enter(db, *next, true);
  }
}

// The reason is in `dead`, so a message without controls needs no details there.
void deactivate(database& db, std::int64_t id) {
  const std::string key = active_key(db, id);
  db.run(
      "DELETE FROM millrace_details"
      " WHERE id = ? AND key IS NULL AND priority = 0 AND unique_value IS NULL",
      id);
  db.run("UPDATE millrace_details SET phase = 2, deferrals = 0, error = NULL WHERE id = ?", id);
  if (!key.empty()) {
    pass_turn(db, key);
  }
}

void remove_message(database& db, std::int64_t id) {
  const std::string key = active_key(db, id);
  const bool had_turn = !unblock(db, id) && !key.empty();
  for (const char* deletion : {
           "DELETE FROM messages WHERE id = ?",
           "DELETE FROM millrace_details WHERE id = ?",
           "DELETE FROM ready WHERE id = ?",
           "DELETE FROM millrace_ranked WHERE id = ?",
           "DELETE FROM in_flight WHERE id = ?",
           "DELETE FROM millrace_claims WHERE id = ?",
           "DELETE FROM millrace_cancelled WHERE id = ?",
           "DELETE FROM delayed WHERE id = ?",
           "DELETE FROM millrace_scheduled WHERE id = ?",
           "DELETE FROM dead WHERE id = ?",
       }) {
    db.run(deletion, id);
  }
  forget_push_times(db, {&id, 1});
  if (had_turn) {
    pass_turn(db, key);
  }
}

// A message that was deleted by hand must not make pushes vanish for ever.
std::optional<std::int64_t> holder_of(database& db, std::string_view unique) {
  const std::optional<std::int64_t> id = db.first(
      "SELECT id FROM millrace_details WHERE unique_value = ? AND phase != 2", blob{unique});
  if (id && !exists(db, *id)) {
    db.run("UPDATE millrace_details SET unique_value = NULL WHERE id = ?", *id);
    return std::nullopt;
  }
  return id;
}

std::optional<std::int64_t> deleted_turn_holder(database& db) {
  return db.first(R"(
SELECT id FROM (
  SELECT id FROM millrace_details
  WHERE key = (SELECT key FROM millrace_details WHERE id = (SELECT min(id) FROM millrace_blocked))
    AND phase = 0 AND id NOT IN millrace_blocked LIMIT 1)
WHERE id NOT IN (SELECT id FROM messages) AND id NOT IN (SELECT id FROM in_flight))");
}

void remove_deleted_turn_holders(database& db, std::size_t most) {
  for (auto id = deleted_turn_holder(db); id && most-- > 0; id = deleted_turn_holder(db)) {
    remove_message(db, *id);
  }
}

}  // namespace millrace::detail::sqlite
