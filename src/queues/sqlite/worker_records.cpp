#include "queues/sqlite/worker_records.hpp"

#include <string>

#include <sys/utsname.h>
#include <unistd.h>

#include "queues/sqlite/clocks.hpp"

namespace millrace::detail::sqlite {

bool is_recorded(database& db, std::int64_t worker) {
  return db.first("SELECT id FROM millrace_workers WHERE id = ?", worker).has_value();
}

void record_worker(database& db, const worker_liveness& workers, std::int64_t worker,
                   std::int64_t started) {
  for (const std::int64_t each : db.numbers("SELECT id FROM millrace_workers")) {
    if (!workers.is_alive(each)) {
      db.run("DELETE FROM millrace_workers WHERE id = ?", each);
    }
  }
  utsname machine{};
  ::uname(&machine);
  db.run("INSERT OR IGNORE INTO millrace_workers VALUES (?, ?, ?, ?, 0)", worker,
         std::string_view(machine.nodename), std::int64_t{::getpid()}, started);
}

// The worker's row has the time of its latest claims. Only a message that is still held when that
// time moves on gets a row of its own, so quick messages cost none.
void record_claim_time(database& db, std::int64_t worker) {
  constexpr std::int64_t resolution = 10;
  const std::int64_t now = wall_time();
  const auto latest = db.first("SELECT claimed FROM millrace_workers WHERE id = ?", worker);
  if (!latest || (*latest <= now && now < *latest + resolution)) {
    return;
  }
  db.run(
      "INSERT OR IGNORE INTO millrace_claims SELECT id, worker, ? FROM in_flight WHERE worker = ?",
      *latest, worker);
  db.run("UPDATE millrace_workers SET claimed = ? WHERE id = ?", now, worker);
}

std::optional<std::int64_t> claim_time(database& db, std::int64_t worker, std::int64_t id) {
  return db.first(
      "SELECT ifnull((SELECT at FROM millrace_claims WHERE id = ?2 AND worker = ?1), claimed)"
      " FROM millrace_workers WHERE id = ?1",
      worker, id);
}

std::vector<worker_record> live_workers(database& db, const worker_liveness& workers) {
  std::vector<worker_record> found;
  for (rows each = db.query(
           "SELECT id, host, process, started, held FROM millrace_workers LEFT JOIN"
           " (SELECT worker, count(*) AS held FROM in_flight GROUP BY worker) ON worker = id"
           " ORDER BY started, process");
       each.next();) {
    if (workers.is_alive(each.integer(0))) {
      found.push_back({.id = each.integer(0),
                       .info = {.host = std::string(each.bytes(1)),
                                .process = each.integer(2),
                                .started = from_wall_time(each.integer(3)),
                                .held = static_cast<std::uint64_t>(each.integer(4))}});
    }
  }
  return found;
}

}  // namespace millrace::detail::sqlite
