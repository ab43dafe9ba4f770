#include "queues/sqlite/settings.hpp"

#include <algorithm>

#include "queues/admin_rules.hpp"

namespace millrace::detail::sqlite {
namespace {

using std::chrono::nanoseconds;

/// Zero stands for no limit in the file.
std::optional<std::size_t> limit_from(std::int64_t stored) {
  return stored > 0 ? std::optional(static_cast<std::size_t>(stored)) : std::nullopt;
}

nanoseconds read_debt(database& db, const clock_reading& now) {
  return nanoseconds(
      db.number("SELECT iif(boot = ?, earned_uptime - ?, earned_wall - ?) FROM millrace_settings",
                now.boot, now.uptime.count(), now.wall.count()));
}

void write_debt(database& db, const clock_reading& now, nanoseconds debt) {
  db.run("UPDATE millrace_settings SET boot = ?1, earned_uptime = ?2 + ?4, earned_wall = ?3 + ?4",
         now.boot, now.uptime.count(), now.wall.count(), debt.count());
}

}  // namespace

settings read_settings(database& db) {
  rows row = db.query(
      "SELECT paused, revision, concurrency, rate_starts, rate_per, rate_burst"
      " FROM millrace_settings");
  if (!row.next()) {
    db.fail("the file is damaged: the row of millrace_settings was deleted");
  }
  settings found{.paused = row.integer(0) != 0,
                 .limits = {.concurrency = limit_from(row.integer(2))},
                 .revision = row.integer(1)};
  if (const auto starts = limit_from(row.integer(3))) {
    found.limits.rate = {.starts = starts,
                         .per = nanoseconds(std::max<std::int64_t>(row.integer(4), 1)),
                         .burst = limit_from(row.integer(5)).value_or(1)};
  }
  return found;
}

void set_paused(database& db, bool paused) {
  db.run("UPDATE millrace_settings SET paused = ?1, revision = revision + ?1 WHERE paused != ?1",
         paused ? 1 : 0);
}

void change_limits(database& db, const queue_limits& change) {
  const queue_limits before = read_settings(db).limits;
  const queue_limits after = changed(before, change);
  const bool same_rate = start_rate(before.rate) == start_rate(after.rate);
  const clock_reading now = read_clocks();
  write_debt(db, now, shared_rate::converted(read_debt(db, now), before.rate, after.rate));
  db.run(
      "UPDATE millrace_settings SET revision = revision + ?,"
      " concurrency = ?, rate_starts = ?, rate_per = ?, rate_burst = ?",
      same_rate && before.concurrency == after.concurrency ? 0 : 1,
      as_integer(after.concurrency.value_or(0)), as_integer(after.rate.starts.value_or(0)),
      after.rate.per.length().count(), as_integer(after.rate.burst));
}

// A dead worker's messages count until they are recovered, since its jobs may outlive it a moment.
allowance::allowance(database& db, const settings& rules, std::size_t room, clock::duration lead)
    : db_(db), messages_(rules.paused ? 0 : room) {
  if (const auto limit = rules.limits.concurrency; limit && messages_ > 0) {
    const auto in_flight = static_cast<std::size_t>(db.number("SELECT count(*) FROM in_flight"));
    messages_ = std::min(messages_, *limit - std::min(*limit, in_flight));
  }
  if (!rules.limits.rate.starts || messages_ == 0) {
    return;
  }
  now_ = read_clocks();
  steady_now_ = clock::now();
  shared_rate trial = rate_.emplace(rules.limits.rate, read_debt(db, now_), lead);
  std::size_t starts = 0;
  for (auto wait = trial.next(); wait && starts < messages_; wait = trial.next()) {
    trial.book(*wait);
    ++starts;
  }
  messages_ = starts;
}

void allowance::book(std::span<delivery> batch) {
  if (!rate_ || batch.empty()) {
    return;
  }
  for (delivery& each : batch) {
    if (const auto wait = rate_->next()) {
      rate_->book(*wait);
      each.start_at = steady_now_ + *wait;
      each.start_within = rate_->window();
    }
  }
  write_debt(db_, now_, rate_->debt());
}

}  // namespace millrace::detail::sqlite
