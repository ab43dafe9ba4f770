#include "queues/sqlite/candidates.hpp"

#include <optional>

namespace millrace::detail::sqlite {
namespace {

void add_in_flight(id_page& page) {
  page.add("SELECT id, 1 FROM in_flight WHERE id > ? AND id <= ? ORDER BY id");
}

void add_ready(id_page& page, const clock_reading& now) {
  page.add("SELECT id, 1 FROM ready WHERE id > ? AND id <= ? ORDER BY id");
  page.add("SELECT id, 1 FROM millrace_ranked WHERE id > ? AND id <= ? ORDER BY id");
  page.add("SELECT id, 1 FROM millrace_blocked WHERE id > ? AND id <= ? ORDER BY id");
  add_in_flight(page);
  page.add_sparse(
      "SELECT id, due <= ?3 OR since > ?3 FROM delayed WHERE id > ?1 AND id <= ?2 ORDER BY id",
      "SELECT id, 1 FROM delayed WHERE due <= ?3"
      " UNION ALL SELECT id, 1 FROM delayed WHERE since > ?3",
      now.wall_time());
  page.add_sparse(
      "SELECT id, due <= ?3 OR boot = ?4 AND uptime <= ?5 AND NOT dated FROM millrace_scheduled"
      " WHERE id > ?1 AND id <= ?2 ORDER BY id",
      "SELECT id, 1 FROM millrace_scheduled WHERE due <= ?3 UNION ALL"
      " SELECT id, 1 FROM millrace_scheduled WHERE boot = ?4 AND uptime <= ?5 AND NOT dated",
      now.wall_time(), now.boot, now.uptime.count());
}

// No index finds a message that has both a delay and a time, and whose `due` has passed only
// because the wall clock was set forward. Until a worker corrects that, a shortcut misses it.
void add_delayed(id_page& page, const clock_reading& now) {
  page.add_sparse("SELECT id, due > ?3 FROM delayed WHERE id > ?1 AND id <= ?2 ORDER BY id",
                  "SELECT id, 1 FROM delayed WHERE due > ?3", now.wall_time());
  page.add_sparse(
      "SELECT id, due > ?3 OR boot = ?4 AND uptime > ?5 FROM millrace_scheduled"
      " WHERE id > ?1 AND id <= ?2 ORDER BY id",
      "SELECT id, 1 FROM millrace_scheduled WHERE due > ?3 UNION ALL"
      " SELECT id, 1 FROM millrace_scheduled WHERE boot = ?4 AND uptime > ?5 AND NOT dated",
      now.wall_time(), now.boot, now.uptime.count());
}

void add_active_of(id_page& page, blob key) {
  page.add("SELECT id, 1 FROM millrace_keys WHERE id > ? AND id <= ? AND key = ? ORDER BY id", key);
}

// Only the message that has the turn can be in flight or wait for a retry, and it is nearly always
// the key's oldest.
void add_turn_holder_of(id_page& page, blob key) {
  page.add(R"(
SELECT id, 1 FROM (
  SELECT id FROM millrace_keys CROSS JOIN millrace_details USING (id)
  WHERE millrace_keys.key = ?3 AND id NOT IN (SELECT id FROM millrace_blocked)
  ORDER BY id LIMIT 1)
WHERE id > ?1 AND id <= ?2)",
           key);
}

void add_ready_of(id_page& page, blob key, const clock_reading& now) {
  add_active_of(page, key);
  page.add_sparse(R"(
SELECT id, later.due <= ?4 OR boot = ?5 AND uptime <= ?6 AND NOT dated
FROM millrace_details INDEXED BY millrace_inactive_by_key
  LEFT JOIN millrace_scheduled AS later USING (id)
WHERE id > ?1 AND id <= ?2 AND key = ?3 AND phase != 0 ORDER BY id)",
                  R"(
SELECT id, (SELECT key = ?3 FROM millrace_details WHERE id = later.id) FROM (
  SELECT id FROM millrace_scheduled WHERE due <= ?4 UNION ALL
  SELECT id FROM millrace_scheduled WHERE boot = ?5 AND uptime <= ?6 AND NOT dated) AS later)",
                  key, now.wall_time(), now.boot, now.uptime.count());
}

void add_delayed_of(id_page& page, blob key, const clock_reading& now) {
  add_turn_holder_of(page, key);
  page.add_sparse(R"(
SELECT id, later.due > ?4 OR boot = ?5 AND uptime > ?6
FROM millrace_details INDEXED BY millrace_inactive_by_key
  LEFT JOIN millrace_scheduled AS later USING (id)
WHERE id > ?1 AND id <= ?2 AND key = ?3 AND phase != 0 ORDER BY id)",
                  R"(
SELECT id, (SELECT key = ?3 FROM millrace_details WHERE id = later.id) FROM (
  SELECT id FROM millrace_scheduled WHERE due > ?4 UNION ALL
  SELECT id FROM millrace_scheduled WHERE boot = ?5 AND uptime > ?6 AND NOT dated) AS later)",
                  key, now.wall_time(), now.boot, now.uptime.count());
}

void add_dead_of(id_page& page, blob key) {
  page.add_sparse(
      "SELECT id, phase = 2 FROM millrace_details INDEXED BY millrace_inactive_by_key"
      " WHERE id > ?1 AND id <= ?2 AND key = ?3 AND phase != 0 ORDER BY id",
      "SELECT id, key = ?3 FROM dead LEFT JOIN millrace_details USING (id)", key);
}

void add_all_of(id_page& page, blob key) {
  add_active_of(page, key);
  page.add(
      "SELECT id, 1 FROM millrace_details INDEXED BY millrace_inactive_by_key"
      " WHERE id > ? AND id <= ? AND key = ? AND phase != 0 ORDER BY id",
      key);
}

void add_by_key(id_page& page, blob key, std::optional<message_state> state,
                const clock_reading& now) {
  if (!state) {
    add_all_of(page, key);
  } else if (state == message_state::ready) {
    add_ready_of(page, key, now);
  } else if (state == message_state::in_flight) {
    add_turn_holder_of(page, key);
  } else if (state == message_state::delayed) {
    add_delayed_of(page, key, now);
  } else {
    add_dead_of(page, key);
  }
}

}  // namespace

void add_candidates(id_page& page, const message_filter& filter, const clock_reading& now) {
  if (filter.key) {
    add_by_key(page, blob{*filter.key}, filter.state, now);
  } else if (!filter.state) {
    page.add("SELECT id, 1 FROM messages WHERE id > ? AND id <= ? ORDER BY id");
  } else if (filter.state == message_state::ready) {
    add_ready(page, now);
  } else if (filter.state == message_state::in_flight) {
    add_in_flight(page);
  } else if (filter.state == message_state::delayed) {
    add_delayed(page, now);
  } else {
    page.add("SELECT id, 1 FROM dead WHERE id > ? AND id <= ? ORDER BY id");
  }
}

}  // namespace millrace::detail::sqlite
