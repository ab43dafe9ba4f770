#include "queues/sqlite/push.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "queues/controls.hpp"
#include "queues/sqlite/id_runs.hpp"
#include "queues/sqlite/schedule.hpp"
#include "queues/sqlite/states.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail::sqlite {
namespace {

/// A statement has costs, such as keeping the last id, that its rows can share.
constexpr std::size_t rows_at_once = 64;

const char* insert_many() {
  static const std::string* const sql = [] {  // Never destroyed: a queue may be a static object.
    auto* const text = new std::string("INSERT INTO messages (headers, body) VALUES (?, ?)");
    for (std::size_t row = 1; row < rows_at_once; ++row) {
      *text += ", (?, ?)";
    }
    return text;
  }();
  return sql->c_str();
}

/// Stores the bodies and headers of one message or of rows_at_once. Returns the first id.
std::int64_t store(database& db, std::span<const message> group) {
  std::vector<std::string> headers;
  headers.reserve(group.size());  // They are bound where they lie.
  rows insertion = db.query(group.size() == 1 ? "INSERT INTO messages (headers, body) VALUES (?, ?)"
                                              : insert_many());
  for (int index = 0; const message& each : group) {
    insertion.bind(++index, blob{headers.emplace_back(encode_headers(each.headers))});
    insertion.bind(++index, blob{each.body});
  }
  insertion.next();
  return db.last_id() - std::ssize(group) + 1;
}

/// Whether a message with a unique value is added depends on those before it, so it goes alone.
std::span<const message> next_group(std::span<const message> batch) {
  const bool together = batch.size() >= rows_at_once &&
                        std::ranges::all_of(batch.first(rows_at_once), [](const message& each) {
                          return each.unique.empty();
                        });
  return batch.first(together ? rows_at_once : 1);
}

void insert_controls(database& db, std::int64_t id, const message& content,
                     const clock_reading& now) {
  const std::optional<std::int64_t> due = due_time(content, now);
  db.run(
      "REPLACE INTO millrace_details (id, key, priority, unique_value, phase, due)"
      " VALUES (?1, nullif(?2, x''), ?3, nullif(?4, x''), ?5, nullif(?6, 0))",
      id, blob{content.key}, content.priority, blob{content.unique}, due ? 1 : 0, due.value_or(0));
  if (due) {
    schedule(db, id, *due, content, now);
  } else {
    enter(db, id, content.key, content.priority);
  }
}

}  // namespace

std::size_t insert_messages(database& db, std::span<const message> batch) {
  const clock_reading now = read_clocks();
  std::size_t added = 0;
  std::vector<std::int64_t> plain;
  while (!batch.empty()) {
    const std::span<const message> group = next_group(batch);
    batch = batch.subspan(group.size());
    if (!group[0].unique.empty() && holder_of(db, group[0].unique)) {
      continue;
    }
    added += group.size();
    for (std::int64_t id = store(db, group); const message& each : group) {
      if (has_controls(each)) {
        insert_controls(db, id, each, now);
      } else {
        plain.push_back(id);
      }
      ++id;
    }
  }
  for_each_run(plain, [&](std::int64_t first, std::int64_t last) {
    db.run("REPLACE INTO ready SELECT id, 1, 0 FROM messages WHERE id BETWEEN ? AND ?", first,
           last);
  });
  return added;
}

}  // namespace millrace::detail::sqlite
