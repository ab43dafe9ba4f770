#include "queues/sqlite/transitions.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "queues/size_limit.hpp"
#include "queues/sqlite/format.hpp"

namespace millrace::detail::sqlite {
namespace {

std::int64_t as_integer(std::size_t size) {
  return static_cast<std::int64_t>(std::min<std::uint64_t>(size, INT64_MAX));
}

// The length of a blob is known without reading it. That of a text is in characters.
constexpr const char* select_ready = R"(
SELECT id, attempt, suspicion, body_size, headers_size,
  iif(body_size <= ?1, body, ''), iif(headers_size <= ?2, headers, ''), body_size IS NULL
FROM (
  SELECT *,
    iif(typeof(body) = 'blob', length(body), length(CAST(body AS BLOB))) AS body_size,
    iif(typeof(headers) = 'blob', length(headers), length(CAST(headers AS BLOB))) AS headers_size
  FROM ready LEFT JOIN messages USING (id))
ORDER BY id)";

namespace column {
enum : int { id, attempt, suspicion, body_size, headers_size, body, headers, is_orphan };
}

delivery delivery_from(const rows& row, std::size_t body_limit) {
  delivery loan{.content = {.body = std::string(row.bytes(column::body)),
                            .id = std::to_string(row.integer(column::id)),
                            .attempt = static_cast<unsigned>(row.integer(column::attempt))},
                .suspect = row.integer(column::suspicion) != suspicion::none};
  const auto body_size = static_cast<std::size_t>(row.integer(column::body_size));
  const auto headers_size = static_cast<std::size_t>(row.integer(column::headers_size));
  std::optional<header_map> headers = decode_headers(row.bytes(column::headers));
  if (row.integer(column::suspicion) == suspicion::poison) {
    loan.defect = "the worker crashed or was killed while this message ran alone";
  } else if (body_size > body_limit) {
    loan.defect = oversize_reason(body_size, body_limit);
  } else if (headers_size > max_headers_size) {
    loan.defect = oversize_headers_reason(headers_size);
  } else if (!headers) {
    loan.defect = "the message's headers are damaged";
  }
  loan.content.headers = std::move(headers).value_or(header_map{});
  return loan;
}

}  // namespace

void settle(database& db, std::int64_t worker, std::int64_t id, const settlement& terms) {
  switch (terms.outcome) {
    case verdict::acknowledge:
      break;
    case verdict::retry: {
      const std::int64_t now = wall_time();
      const std::int64_t delay =
          std::chrono::ceil<std::chrono::milliseconds>(terms.delay.length()).count();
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
             terms.reason, id, worker);
      break;
    case verdict::give_back:
      db.run(
          "REPLACE INTO ready SELECT id, attempt, suspicion FROM in_flight"
          " WHERE id = ? AND worker = ?",
          id, worker);
      break;
  }
  const bool held = db.run("DELETE FROM in_flight WHERE id = ? AND worker = ?", id, worker) == 1;
  if (held && terms.outcome == verdict::acknowledge) {
    db.run("DELETE FROM messages WHERE id = ?", id);
  }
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
  for (rows next =
           db.query(select_ready, as_integer(limits.body_size), as_integer(max_headers_size));
       taken.ids.size() < limits.messages && taken.orphans < limits.orphans && next.next();) {
    last = next.integer(column::id);
    if (next.integer(column::is_orphan) != 0) {
      ++taken.orphans;
    } else {
      taken.ids.push_back(next.integer(column::id));
      taken.batch.push_back(delivery_from(next, limits.body_size));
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
