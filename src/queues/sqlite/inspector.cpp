#include "queues/sqlite/inspector.hpp"

#include <algorithm>
#include <chrono>
#include <string>

#include "queues/poison.hpp"
#include "queues/sqlite/candidates.hpp"
#include "queues/sqlite/push_times.hpp"
#include "queues/sqlite/settings.hpp"
#include "queues/sqlite/totals.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail::sqlite {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

// Each state's table gives an attempt, or NULL if the message is not in it.
constexpr const char* select_message = R"(
SELECT key, details.priority, unique_value, error, coalesce(ready.attempt, ranked.attempt),
  blocked.id, in_flight.attempt, worker, isolated OR in_flight.suspicion = 2, cancelled.id,
  delayed.attempt, since, delayed.due, scheduled.due, iif(boot = ?2, uptime, 0), dated,
  dead.attempt, reason
FROM messages LEFT JOIN millrace_details AS details USING (id)
  LEFT JOIN ready USING (id) LEFT JOIN millrace_ranked AS ranked USING (id)
  LEFT JOIN millrace_blocked AS blocked USING (id)
  LEFT JOIN in_flight USING (id) LEFT JOIN millrace_cancelled AS cancelled USING (id)
  LEFT JOIN delayed USING (id) LEFT JOIN millrace_scheduled AS scheduled USING (id)
  LEFT JOIN dead USING (id)
WHERE id = ?1)";

namespace column {
enum : int {
  key,
  priority,
  unique,
  error,
  ready_attempt,
  blocked,
  held_attempt,
  worker,
  poison,
  cancelled,
  retry_attempt,
  retry_since,
  retry_due,
  scheduled_due,
  scheduled_uptime,
  dated,
  dead_attempt,
  reason,
};
}

/// When a scheduled message will be due by the wall clock, as that now stands.
std::int64_t scheduled_due(const rows& row, const clock_reading& now) {
  const std::int64_t stored = row.integer(column::scheduled_due);
  const nanoseconds uptime(row.integer(column::scheduled_uptime));
  if (uptime == nanoseconds::zero()) {
    return stored;
  }
  const std::int64_t by_uptime =
      uptime > now.uptime
          ? std::chrono::ceil<milliseconds>(now.wall + (uptime - now.uptime)).count()
          : 0;
  return row.integer(column::dated) != 0 ? std::max(stored, by_uptime) : by_uptime;
}

}  // namespace

inspector::inspector(database& db, const worker_liveness& workers)
    : db_(db), workers_(workers), snapshot_(db.snapshot()) {}

queue_counts inspector::counts() {
  rows totals = db_.query(R"(
SELECT (SELECT count(*) FROM ready) + (SELECT count(*) FROM millrace_ranked)
    + (SELECT count(*) FROM millrace_blocked),
  (SELECT count(*) FROM delayed) + (SELECT count(*) FROM millrace_scheduled),
  (SELECT count(*) FROM delayed WHERE due <= ?1 OR since > ?1)
    + (SELECT count(*) FROM millrace_scheduled
       WHERE due <= ?1 AND (boot != ?2 OR dated AND uptime <= ?3))
    + (SELECT count(*) FROM millrace_scheduled WHERE boot = ?2 AND uptime <= ?3 AND NOT dated),
  (SELECT count(*) FROM dead))",
                          now_.wall_time(), now_.boot, now_.uptime.count());
  totals.next();
  const std::int64_t due = totals.integer(2);
  std::int64_t ready = totals.integer(0) + due;
  std::int64_t in_flight = 0;
  for (rows held = db_.query("SELECT worker, count(*), sum(id NOT IN millrace_cancelled)"
                             " FROM in_flight GROUP BY worker");
       held.next();) {
    if (workers_.is_alive(held.integer(0))) {
      in_flight += held.integer(1);
    } else {
      ready += held.integer(2);
    }
  }
  return {.ready = ready,
          .in_flight = in_flight,
          .delayed = totals.integer(1) - due,
          .dead = totals.integer(3)};
}

queue_activity inspector::activity() {
  const settings rules = read_settings(db_);
  queue_status found{
      .oldest_ready_age = oldest_ready_age(), .paused = rules.paused, .limits = rules.limits};
  for (worker_record& each : live_workers(db_, workers_)) {
    found.workers.push_back(std::move(each.info));
  }
  return {.status = std::move(found), .totals = read_totals(db_)};
}

// Each table names its first message, so this costs the same however long the queue is.
std::optional<interval> inspector::oldest_ready_age() {
  std::optional<std::int64_t> oldest;
  for (const std::int64_t id : db_.numbers(R"(
SELECT min(id) FROM ready UNION SELECT min(id) FROM millrace_ranked
UNION SELECT min(id) FROM millrace_blocked
UNION SELECT min(id) FROM in_flight WHERE id NOT IN millrace_cancelled GROUP BY worker
UNION SELECT (SELECT id FROM delayed ORDER BY due LIMIT 1)
UNION SELECT (SELECT id FROM delayed ORDER BY since DESC LIMIT 1)
UNION SELECT (SELECT id FROM millrace_scheduled ORDER BY due LIMIT 1))")) {
    if (const auto info = describe(id); info && info->state == message_state::ready) {
      const std::int64_t since = db_.first("SELECT due FROM millrace_details WHERE id = ?", id)
                                     .value_or(push_time(db_, id).value_or(now_.wall_time()));
      oldest = std::min(since, oldest.value_or(since));
    }
  }
  return oldest ? std::optional<interval>(milliseconds(now_.wall_time() - *oldest)) : std::nullopt;
}

std::optional<message_info> inspector::describe(std::int64_t id) {
  rows row = db_.query(select_message, id, now_.boot);
  if (!row.next()) {
    return std::nullopt;
  }
  message_info info{.content = {.id = std::to_string(id),
                                .key = std::string(row.bytes(column::key)),
                                .priority = static_cast<int>(row.integer(column::priority)),
                                .unique = std::string(row.bytes(column::unique))},
                    .last_error = std::string(row.bytes(column::error))};
  if (const auto pushed = push_time(db_, id)) {
    info.pushed = from_wall_time(*pushed);
  }
  return add_state(id, row, info) ? std::optional(std::move(info)) : std::nullopt;
}

// False if the message has no state, or is as good as removed.
bool inspector::add_state(std::int64_t id, const rows& row, message_info& info) {
  const auto is_in = [&](int attempt_column) {
    if (row.is_null(attempt_column)) {
      return false;
    }
    info.content.attempt = static_cast<unsigned>(row.integer(attempt_column));
    return true;
  };
  const auto delay_until = [&](std::int64_t due) {
    if (due > now_.wall_time()) {
      info.state = message_state::delayed;
      info.due = from_wall_time(due);
    }
  };
  if (is_in(column::dead_attempt)) {
    info.state = message_state::dead;
    info.last_error = row.bytes(column::reason);
  } else if (is_in(column::held_attempt)) {
    info.cancelled = !row.is_null(column::cancelled);
    if (!workers_.is_alive(row.integer(column::worker))) {
      info.content.attempt += row.integer(column::poison) == 0 ? 1U : 0U;
      info.last_error = worker_died_reason;
      return !info.cancelled;
    }
    add_holder(id, row.integer(column::worker), info);
  } else if (is_in(column::retry_attempt)) {
    delay_until(
        row.integer(column::retry_since) > now_.wall_time() ? 0 : row.integer(column::retry_due));
  } else if (!row.is_null(column::scheduled_due)) {
    delay_until(scheduled_due(row, now_));
  } else if (!is_in(column::ready_attempt)) {
    info.waits_for_key = !row.is_null(column::blocked);
    return info.waits_for_key;
  }
  return true;
}

void inspector::add_holder(std::int64_t id, std::int64_t worker, message_info& info) {
  info.state = message_state::in_flight;
  if (const auto claimed = claim_time(db_, worker, id)) {
    const auto started = from_wall_time(*claimed);
    info.started = std::max(started, info.pushed.value_or(started));  // Both are rounded.
  }
  if (!live_workers_) {
    live_workers_ = live_workers(db_, workers_);
  }
  if (const auto holder = std::ranges::find(*live_workers_, worker, &worker_record::id);
      holder != live_workers_->end()) {
    info.worker = holder->info;
  }
}

// SQLite has a blob's length without reading it, but reads all of it for substr.
void inspector::read_content(std::int64_t id, std::size_t max_body_size, message_info& info) {
  rows row = db_.query(R"(
SELECT headers, iif(typeof(body) = 'blob' AND length(body) > ?2, NULL, body), length(body)
FROM messages WHERE id = ?1)",
                       id, as_integer(max_body_size));
  row.next();
  info.content.headers = decode_headers(row.bytes(0)).value_or(header_map{});
  if (row.is_null(1)) {
    info.body_size = static_cast<std::size_t>(row.integer(2));
    info.content.body = db_.start_of_blob("messages", "body", id, max_body_size);
  } else {
    info.body_size = row.bytes(1).size();
    info.content.body = row.bytes(1).substr(0, max_body_size);
  }
}

id_page inspector::candidates(const message_filter& filter, std::int64_t after, std::int64_t last,
                              unsigned empty_pages) {
  id_page page(db_, after, last, empty_pages);
  add_candidates(page, filter, now_);
  return page;
}

}  // namespace millrace::detail::sqlite
