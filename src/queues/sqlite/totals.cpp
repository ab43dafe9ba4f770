#include "queues/sqlite/totals.hpp"

#include <cstdint>

namespace millrace::detail::sqlite {
namespace {

bool has_totals(database& db) {
  return db.first("SELECT 1 FROM sqlite_schema WHERE name = 'millrace_totals'").has_value();
}

void add_to_totals(database& db, const settlement_totals& more) {
  if (!has_totals(db)) {
    db.run_script(
        "CREATE TABLE millrace_totals (\n"
        "  id INTEGER PRIMARY KEY, done INTEGER NOT NULL, failed INTEGER NOT NULL)");
  }
  db.run(
      "INSERT INTO millrace_totals VALUES (1, ?1, ?2)"
      " ON CONFLICT (id) DO UPDATE SET done = done + ?1, failed = failed + ?2",
      as_integer(more.done), as_integer(more.failed));
}

}  // namespace

settlement_totals read_totals(database& db) {
  if (!has_totals(db)) {
    return {};
  }
  rows stored = db.query("SELECT sum(done), sum(failed) FROM millrace_totals");
  stored.next();
  return {.done = static_cast<std::uint64_t>(stored.integer(0)),
          .failed = static_cast<std::uint64_t>(stored.integer(1))};
}

void totals_reporter::join_commit(database& db, const settlement_totals& settled) {
  unreported_after_commit_ = unreported_ + settled;
  const auto now = clock::now();
  if (now >= next_report_ && unreported_after_commit_ != settlement_totals()) {
    next_report_ = now + totals_report_period;
    add_to_totals(db, unreported_after_commit_);
    unreported_after_commit_ = {};
  }
}

void totals_reporter::committed() {
  unreported_ = unreported_after_commit_;
  quiet_at_ = clock::now() + totals_report_period;
}

void totals_reporter::report_if_quiet(connection& file) {
  if (unreported_ != settlement_totals() && clock::now() >= quiet_at_) {
    report_alone(file, {});
  }
}

// It writes as a push does, so that it gives way to workers and leaves the disk reserve to them.
void totals_reporter::report_alone(connection& file, std::chrono::milliseconds timeout) {
  if (unreported_ == settlement_totals()) {
    return;
  }
  try {
    file.write(connection::purpose::push, timeout, [&] { add_to_totals(file.db(), unreported_); });
    unreported_ = {};
  } catch (const busy_error&) {
    quiet_at_ = clock::now() + totals_report_period / 10;
  } catch (const queue_error&) {
    quiet_at_ = clock::time_point::max();  // A try on a full disk holds up every writer.
  }
}

}  // namespace millrace::detail::sqlite
