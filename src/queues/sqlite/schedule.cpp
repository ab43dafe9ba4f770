#include "queues/sqlite/schedule.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "queues/sqlite/states.hpp"

namespace millrace::detail::sqlite {
namespace {

using std::chrono::ceil;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;

struct candidate {
  std::int64_t id;
  nanoseconds left;  ///< Of its delay, by the uptime.
};

/// The messages that are due by either clock. Some come twice.
std::vector<candidate> candidates(database& db, const clock_reading& now, std::size_t most) {
  std::vector<candidate> found;
  for (rows due = db.query(R"(
SELECT id, iif(boot = ?2, uptime - ?3, 0) FROM millrace_scheduled WHERE due <= ?1
UNION ALL SELECT id, 0 FROM millrace_scheduled WHERE boot = ?2 AND uptime <= ?3 AND NOT dated
LIMIT ?4)",
                           now.wall_time(), now.boot, now.uptime.count(), as_integer(most));
       due.next();) {
    found.push_back({due.integer(0), nanoseconds(due.integer(1))});
  }
  return found;
}

}  // namespace

std::optional<std::int64_t> due_time(const message& content, const clock_reading& now) {
  nanoseconds due = now.wall + content.delay.length();
  if (content.at && *content.at > std::chrono::system_clock::time_point()) {
    due = std::max<nanoseconds>(due, content.at->time_since_epoch());
  }
  return due > now.wall ? std::optional(ceil<milliseconds>(due).count()) : std::nullopt;
}

void schedule(database& db, std::int64_t id, std::int64_t due, const message& content,
              const clock_reading& now) {
  db.run("REPLACE INTO millrace_scheduled VALUES (?, ?, ?, ?, ?)", id, due, now.boot,
         (now.uptime + content.delay.length()).count(), content.at ? 1 : 0);
}

void release_scheduled(database& db, std::int64_t id) {
  if (db.run("DELETE FROM millrace_scheduled WHERE id = ?", id) == 1) {
    activate(db, id);
  }
}

bool any_scheduled_may_be_due(database& db, const clock_reading& now) {
  return !candidates(db, now, 1).empty();
}

bool release_due_scheduled(database& db, std::size_t most) {
  const clock_reading now = read_clocks();
  const std::vector<candidate> found = candidates(db, now, most);
  for (const auto& [id, left] : found) {
    if (left <= nanoseconds::zero()) {
      release_scheduled(db, id);
    } else {  // The wall clock was set forward.
      const std::int64_t due = ceil<milliseconds>(now.wall + left).count();
      db.run("UPDATE millrace_scheduled SET due = ? WHERE id = ?", due, id);
      db.run("UPDATE millrace_details SET due = ? WHERE id = ?", due, id);
    }
  }
  return found.size() < most;
}

}  // namespace millrace::detail::sqlite
