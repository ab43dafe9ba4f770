#include "queues/sqlite/transitions.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "queues/message_bytes.hpp"
#include "queues/poison.hpp"
#include "queues/sqlite/format.hpp"

namespace millrace::detail::sqlite {
namespace {

std::int64_t as_integer(std::size_t size) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX));
}

// A blob's length is known without reading it.
constexpr const char* select_ready = R"(
SELECT id, attempt, suspicion, ifnull(length(body), -1), length(headers),
  CASE WHEN length(body) <= ? THEN body END, CASE WHEN length(headers) <= ? THEN headers END
FROM ready LEFT JOIN messages USING (id) ORDER BY id)";

namespace column {
enum : int { id, attempt, suspicion, body_size, headers_size, body, headers };
}

delivery delivery_from(const rows& row, std::size_t body_limit) {
  const std::string_view body = row.bytes(column::body);
  const std::string_view encoded_headers = row.bytes(column::headers);
  // Another program may have stored a text, whose length SQLite gives in characters.
  const auto body_size =
      std::max(static_cast<std::size_t>(row.integer(column::body_size)), body.size());
  const auto headers_size =
      std::max(static_cast<std::size_t>(row.integer(column::headers_size)), encoded_headers.size());
  delivery loan{.content = {.body = std::string(body),
                            .id = std::to_string(row.integer(column::id)),
                            .attempt = static_cast<unsigned>(row.integer(column::attempt))},
                .suspect = row.integer(column::suspicion) != suspicion::none};
  std::optional<header_map> headers = decode_headers(encoded_headers);
  loan.defect =
      defect_of(row.integer(column::suspicion) == suspicion::poison, body_size, body_limit);
  if (loan.defect.empty() && headers_size > max_headers_size) {
    loan.defect = oversize_headers_reason(headers_size);
  } else if (loan.defect.empty() && !headers) {
    loan.defect = "the message's headers are damaged";
  }
  loan.content.headers = std::move(headers).value_or(header_map{});
  return loan;
}

/// Gives a message that `worker` holds the row of its next state, unless it is finished.
void enter_next_state(database& db, std::int64_t worker, std::int64_t id, const settlement& how) {
  switch (how.outcome) {
    case verdict::acknowledge:
      break;
    case verdict::retry: {
      const std::int64_t now = wall_time();
      const std::int64_t delay =
          std::chrono::ceil<std::chrono::milliseconds>(how.delay.length()).count();
      // The clock was rounded down, and a retry must not come early.
      const std::int64_t due = delay == 0 ? now : now + 1 + delay;
      db.run(
          "REPLACE INTO delayed SELECT id, attempt + 1, ?, ? FROM in_flight"
          " WHERE id = ? AND worker = ?",
          now, due, id, worker);
      break;
    }
    case verdict::dead_letter:
      db.run("REPLACE INTO dead SELECT id, attempt, ? FROM in_flight WHERE id = ? AND worker = ?",
             how.reason, id, worker);
      break;
    case verdict::give_back:
      db.run(
          "REPLACE INTO ready SELECT id, attempt, suspicion FROM in_flight"
          " WHERE id = ? AND worker = ?",
          id, worker);
      break;
  }
}

/// Calls `visit` with the first and last of each run of consecutive ids. Messages are taken in
/// order, so runs are long, and a statement for each is far cheaper than one for each message.
template <class Visit>
void for_each_run(std::vector<std::int64_t>& ids, Visit visit) {
  std::ranges::sort(ids);
  for (std::size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && ids[last + 1] - 1 == ids[last]) {
      ++last;
    }
    visit(ids[first], ids[last]);
  }
}

}  // namespace

void settle(database& db, std::int64_t worker, std::span<const loan_outcome> outcomes) {
  std::vector<std::int64_t> ended;
  std::vector<std::int64_t> finished;
  for (const auto& [id, how] : outcomes) {
    enter_next_state(db, worker, id, how);
    ended.push_back(id);
    if (how.outcome == verdict::acknowledge) {
      finished.push_back(id);
    }
  }
  for_each_run(finished, [&](std::int64_t first, std::int64_t last) {
    db.run(
        "DELETE FROM messages WHERE id BETWEEN ? AND ?"
        " AND (SELECT worker FROM in_flight WHERE in_flight.id = messages.id) = ?",
        first, last, worker);
  });
  for_each_run(ended, [&](std::int64_t first, std::int64_t last) {
    db.run("DELETE FROM in_flight WHERE id BETWEEN ? AND ? AND worker = ?", first, last, worker);
  });
}

// A poison message never runs again, so it keeps the number of its last attempt.
std::size_t recover(database& db, std::int64_t worker, std::size_t most) {
  db.run(
      "REPLACE INTO ready SELECT id, attempt + (NOT poison), iif(poison, ?3, ?4)"
      " FROM (SELECT *, isolated OR suspicion = ?3 AS poison FROM in_flight"
      " WHERE CAST(worker AS INTEGER) = ?1 ORDER BY id LIMIT ?2)",
      worker, as_integer(most), suspicion::poison, suspicion::suspected);
  return static_cast<std::size_t>(
      db.run("DELETE FROM in_flight WHERE id IN"
             " (SELECT id FROM in_flight WHERE CAST(worker AS INTEGER) = ? ORDER BY id LIMIT ?)",
             worker, as_integer(most)));
}

// A delay that began in the future means that the clock was set back, by who knows how much. It
// ends now, since a retry that comes early does less harm than one that comes a year late.
void release_due_retries(database& db, std::size_t most) {
  std::vector<std::int64_t> ids;
  for (rows due = db.query("SELECT id FROM delayed WHERE due <= ?1"
                           " UNION ALL SELECT id FROM delayed WHERE since > ?1 LIMIT ?2",
                           wall_time(), as_integer(most));
       due.next();) {
    ids.push_back(due.integer(0));
  }
  for (const std::int64_t id : ids) {
    db.run("REPLACE INTO ready SELECT id, attempt, 0 FROM delayed WHERE id = ?", id);
    db.run("DELETE FROM delayed WHERE id = ?", id);
  }
}

claimed claim(database& db, std::int64_t worker, const claim_limits& limits) {
  claimed taken;
  std::optional<std::int64_t> last;
  std::size_t bytes = 0;
  for (rows next =
           db.query(select_ready, as_integer(limits.body_size), as_integer(max_headers_size));
       taken.ids.size() < limits.messages && bytes < limits.bytes &&
       taken.orphans < limits.orphans && next.next();) {
    last = next.integer(column::id);
    if (next.integer(column::body_size) < 0) {
      ++taken.orphans;
    } else {
      taken.ids.push_back(next.integer(column::id));
      taken.batch.push_back(delivery_from(next, limits.body_size));
      bytes += message_bytes(taken.batch.back().content);
    }
  }
  if (!last) {
    return taken;
  }
  if (taken.orphans > 0) {
    db.run(
        "DELETE FROM ready WHERE id <= ?"
        " AND NOT EXISTS (SELECT 1 FROM messages WHERE messages.id = ready.id)",
        *last);
  }
  db.run("REPLACE INTO in_flight SELECT id, attempt, suspicion, ?, 0 FROM ready WHERE id <= ?",
         worker, *last);
  db.run("DELETE FROM ready WHERE id <= ?", *last);
  return taken;
}

}  // namespace millrace::detail::sqlite
