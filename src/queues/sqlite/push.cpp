#include "queues/sqlite/push.hpp"

#include <cstdint>
#include <optional>
#include <vector>

#include "queues/controls.hpp"
#include "queues/sqlite/id_runs.hpp"
#include "queues/sqlite/schedule.hpp"
#include "queues/sqlite/states.hpp"
#include "queues/sqlite/stored_headers.hpp"

namespace millrace::detail::sqlite {
namespace {

void insert_controls(database& db, std::int64_t id, const message& content,
                     const clock_reading& now) {
  const std::optional<std::int64_t> due = due_time(content, now);
  if (due) {
    schedule(db, id, *due, content.delay, now);
  } else {
    const arrival next{.id = id, .key = content.key, .priority = content.priority};
    enter(db, next, take_turn(db, next));
  }
  db.run(
      "REPLACE INTO millrace_details (id, key, priority, unique_value, phase, due)"
      " VALUES (?1, nullif(?2, x''), ?3, nullif(?4, x''), ?5 != 0, nullif(?5, 0))",
      id, blob{content.key}, content.priority, blob{content.unique}, due.value_or(0));
}

}  // namespace

std::size_t insert_messages(database& db, std::span<const message> batch) {
  const clock_reading now = read_clocks();
  std::size_t added = 0;
  std::vector<std::int64_t> plain;
  for (const message& each : batch) {
    if (!each.unique.empty() && holder_of(db, each.unique)) {
      continue;
    }
    db.run("INSERT INTO messages (headers, body) VALUES (?, ?)", blob{encode_headers(each.headers)},
           blob{each.body});
    ++added;
    if (has_controls(each)) {
      insert_controls(db, db.last_id(), each, now);
    } else {
      plain.push_back(db.last_id());
    }
  }
  for_each_run(plain, [&](std::int64_t first, std::int64_t last) {
    db.run("REPLACE INTO ready SELECT id, 1, 0 FROM messages WHERE id BETWEEN ? AND ?", first,
           last);
  });
  return added;
}

}  // namespace millrace::detail::sqlite
