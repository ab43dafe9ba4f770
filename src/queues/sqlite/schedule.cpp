#include "queues/sqlite/schedule.hpp"

#include <algorithm>
#include <chrono>
#include <vector>

#include "queues/sqlite/states.hpp"

namespace millrace::detail::sqlite {
namespace {

using std::chrono::ceil;
using std::chrono::floor;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using std::chrono::seconds;

struct due_row {
  std::int64_t id;
  nanoseconds uptime;  ///< Zero if it has none that can be compared with ours.
};

std::vector<due_row> due_by_wall_clock(database& db, const clock_reading& now, std::size_t most) {
  std::vector<due_row> found;
  for (rows due = db.query("SELECT id, iif(boot = ?, uptime, 0) FROM millrace_scheduled"
                           " WHERE due <= ? ORDER BY due, id LIMIT ?",
                           now.boot, now.wall_time(), as_integer(most));
       due.next();) {
    found.push_back({due.integer(0), nanoseconds(due.integer(1))});
  }
  return found;
}

// Whole seconds, so that messages that are corrected at different moments keep their order.
void correct_due_time(database& db, const due_row& row, const clock_reading& now) {
  const std::int64_t due =
      floor<milliseconds>(floor<seconds>(now.wall - now.uptime) + row.uptime).count();
  db.run("UPDATE millrace_scheduled SET due = ? WHERE id = ?", due, row.id);
  db.run("UPDATE millrace_details SET due = ? WHERE id = ?", due, row.id);
}

}  // namespace

std::optional<std::int64_t> due_time(const message& content, const clock_reading& now) {
  nanoseconds due = now.wall + content.delay.length();
  if (content.at && *content.at > std::chrono::system_clock::time_point()) {
    due = std::max<nanoseconds>(due, content.at->time_since_epoch());
  }
  return due > now.wall ? std::optional(ceil<milliseconds>(due).count()) : std::nullopt;
}

void schedule(database& db, std::int64_t id, std::int64_t due, interval delay,
              const clock_reading& now) {
  db.run("REPLACE INTO millrace_scheduled VALUES (?, ?, ?, ?)", id, due, now.boot,
         (now.uptime + delay.length()).count());
}

void release_scheduled(database& db, std::int64_t id) {
  if (db.run("DELETE FROM millrace_scheduled WHERE id = ?", id) == 1) {
    activate(db, id);
  }
}

void release_due_scheduled(database& db, std::size_t most) {
  const clock_reading now = read_clocks();
  for (const due_row& each : due_by_wall_clock(db, now, most)) {
    if (each.uptime <= now.uptime) {
      release_scheduled(db, each.id);
    } else if (each.uptime - now.uptime > seconds(2)) {
      correct_due_time(db, each, now);  // The wall clock was set forward.
    } else {
      return;  // Those after it wait too, or they would overtake it.
    }
  }
}

}  // namespace millrace::detail::sqlite
