#include "queues/sqlite/key_order.hpp"

#include <vector>

#include "queues/sqlite/id_runs.hpp"
#include "queues/sqlite/ready.hpp"

namespace millrace::detail::sqlite {
namespace {

/// About one message in 64 gets no shortcut to it, which bounds a key's stale entries. The hash is
/// for keys that are pushed in rotation.
bool gets_shortcut(std::int64_t id) {
  const auto mix = [](std::uint64_t bits) { return (bits ^ (bits >> 32U)) * 0x9e3779b97f4a7c15; };
  return mix(mix(static_cast<std::uint64_t>(id))) >> 58U != 0;
}

std::optional<std::int64_t> oldest_of(database& db, std::string_view key) {
  return db.first(
      "SELECT id FROM millrace_keys CROSS JOIN millrace_details USING (id)"
      " WHERE millrace_keys.key = ? ORDER BY id LIMIT 1",
      blob{key});
}

void block(database& db, std::int64_t id, std::int64_t priority) {
  db.run("REPLACE INTO millrace_blocked VALUES (?, ?)", id, priority);
}

/// Makes the blocked messages among these ready. An insert that can't fail halfway spares SQLite a
/// copy of each page, to undo it.
void unblock(database& db, std::int64_t first, std::int64_t last) {
  const std::int64_t plain = db.run(
      "INSERT OR IGNORE INTO ready SELECT id, 1, 0 FROM millrace_blocked"
      " WHERE id BETWEEN ? AND ? AND priority = 0",
      first, last);
  if (plain <= last - first) {
    db.run(
        "INSERT OR IGNORE INTO millrace_ranked SELECT id, 1, 0, priority FROM millrace_blocked"
        " WHERE id BETWEEN ? AND ? AND priority != 0",
        first, last);
  }
  db.run("DELETE FROM millrace_blocked WHERE id BETWEEN ? AND ?", first, last);
}

void pass_turn_to_oldest(database& db, std::string_view key) {
  const std::optional<std::int64_t> oldest = oldest_of(db, key);
  db.run("DELETE FROM millrace_keys WHERE key = ? AND id < ?", blob{key},
         oldest.value_or(INT64_MAX));
  if (oldest) {
    unblock(db, *oldest, *oldest);
  }
}

/// Blocks the key's oldest message in favour of an older one, if it is ready at attempt 1.
bool take_turn_from(database& db, std::int64_t oldest) {
  if (db.run("DELETE FROM ready WHERE id = ? AND attempt = 1 AND suspicion = 0", oldest) +
          db.run("DELETE FROM millrace_ranked WHERE id = ? AND attempt = 1 AND suspicion = 0",
                 oldest) ==
      0) {
    db.run("UPDATE millrace_details SET next = 0 WHERE id = ?", oldest);
    return false;
  }
  block(db, oldest, priority_of(db, oldest));
  return true;
}

bool has_turn_on_joining(database& db, std::string_view key, std::int64_t id) {
  const std::optional<std::int64_t> before =
      db.first("SELECT id FROM millrace_keys WHERE key = ? AND id < ? ORDER BY id DESC LIMIT 1",
               blob{key}, id);
  if (before && db.run("UPDATE millrace_details SET next = iif(next IS 0, 0, nullif(?, 0))"
                       " WHERE id = ?",
                       gets_shortcut(id) ? id : 0, *before) == 1) {
    return false;
  }
  const std::optional<std::int64_t> oldest = oldest_of(db, key);
  return !oldest || (id < *oldest && take_turn_from(db, *oldest));
}

}  // namespace

void join_key(database& db, std::string_view key, std::int64_t id, std::int64_t priority) {
  if (has_turn_on_joining(db, key, id)) {
    make_ready(db, {.id = id, .priority = priority});
  } else {
    block(db, id, priority);
  }
  db.run("REPLACE INTO millrace_keys VALUES (?, ?)", blob{key}, id);
}

// No shortcut may lead to a message that is not blocked.
void leave_key(database& db, std::string_view key, std::int64_t id) {
  db.run("DELETE FROM millrace_keys WHERE key = ? AND id = ?", blob{key}, id);
  if (db.run("DELETE FROM millrace_blocked WHERE id = ?", id) == 0) {
    return pass_turn_to_oldest(db, key);
  }
  db.run(
      "UPDATE millrace_details SET next = NULL WHERE next = ?2"
      " AND id = (SELECT max(id) FROM millrace_keys WHERE key = ?1 AND id < ?2)",
      blob{key}, id);
}

void pass_turns(database& db, std::span<const ended_turn> ended) {
  std::vector<std::int64_t> successors;
  for (const auto& [key, next] : ended) {
    if (next != 0) {
      successors.push_back(next);
    } else {
      pass_turn_to_oldest(db, key);
    }
  }
  for_each_run(successors,
               [&](std::int64_t first, std::int64_t last) { unblock(db, first, last); });
}

std::optional<std::int64_t> deleted_turn_holder(database& db) {
  const std::string key = db.bytes(
      "SELECT key FROM millrace_details WHERE id = (SELECT min(id) FROM millrace_blocked)");
  const std::optional<std::int64_t> oldest = oldest_of(db, key);
  if (!oldest) {
    return std::nullopt;
  }
  return db.first(
      "SELECT ?1 WHERE ?1 NOT IN (SELECT id FROM messages)"
      " AND ?1 NOT IN (SELECT id FROM in_flight)",
      *oldest);
}

}  // namespace millrace::detail::sqlite
