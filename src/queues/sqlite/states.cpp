#include "queues/sqlite/states.hpp"

#include <string>

#include "queues/sqlite/key_order.hpp"
#include "queues/sqlite/push_times.hpp"
#include "queues/sqlite/ready.hpp"

namespace millrace::detail::sqlite {
namespace {

void leave_any_key(database& db, std::int64_t id) {
  const std::string key =
      db.bytes("SELECT key FROM millrace_details WHERE id = ? AND phase = 0", id);
  if (!key.empty()) {
    leave_key(db, key, id);
  }
}

}  // namespace

void enter(database& db, std::int64_t id, std::string_view key, std::int64_t priority) {
  if (key.empty()) {
    make_ready(db, {.id = id, .priority = priority});
  } else {
    join_key(db, key, id, priority);
  }
}

void activate(database& db, std::int64_t id) {
  if (db.run("UPDATE millrace_details SET phase = 0, next = NULL WHERE id = ?", id) == 0) {
    return make_ready(db, {.id = id});
  }
  enter(db, id, db.bytes("SELECT key FROM millrace_details WHERE id = ?", id), priority_of(db, id));
}

// The reason is in `dead`, so a message without controls needs no details there.
void deactivate(database& db, std::int64_t id) {
  leave_any_key(db, id);
  db.run(
      "DELETE FROM millrace_details"
      " WHERE id = ? AND key IS NULL AND priority = 0 AND unique_value IS NULL",
      id);
  db.run("UPDATE millrace_details SET phase = 2, deferrals = 0, error = NULL WHERE id = ?", id);
}

void remove_message(database& db, std::int64_t id) {
  leave_any_key(db, id);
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
}

// A message that was deleted by hand must not make pushes vanish for ever.
std::optional<std::int64_t> holder_of(database& db, std::string_view unique) {
  const std::optional<std::int64_t> id = db.first(
      "SELECT id FROM millrace_details WHERE unique_value = ? AND phase != 2", blob{unique});
  if (id && !db.first("SELECT id FROM messages WHERE id = ?", *id)) {
    db.run("UPDATE millrace_details SET unique_value = NULL WHERE id = ?", *id);
    return std::nullopt;
  }
  return id;
}

void remove_deleted_turn_holders(database& db, std::size_t most) {
  for (auto id = deleted_turn_holder(db); id && most-- > 0; id = deleted_turn_holder(db)) {
    remove_message(db, *id);
  }
}

}  // namespace millrace::detail::sqlite
