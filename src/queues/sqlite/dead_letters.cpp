#include "queues/sqlite/dead_letters.hpp"

#include <limits>
#include <string>
#include <vector>

#include "queues/admin_rules.hpp"
#include "queues/sqlite/id_runs.hpp"
#include "queues/sqlite/push_times.hpp"
#include "queues/sqlite/states.hpp"

namespace millrace::detail::sqlite {
namespace {

using id_list = std::vector<std::int64_t>;

constexpr std::int64_t before_every_id = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t page_size = 4096;

/// How much of the file one transaction may change.
constexpr std::int64_t batch_bytes = std::int64_t{1} << 20;

/// The first dead letters in (after, last] that come to `bytes`.
id_list next_batch(database& db, std::int64_t after, std::int64_t last, std::int64_t bytes) {
  constexpr std::int64_t row_overhead = 32;
  id_list ids;
  for (rows letters = db.query(
           "SELECT id, length(reason) + ifnull(length(headers) + length(body), 0), details.id"
           " FROM dead LEFT JOIN messages USING (id) LEFT JOIN millrace_details AS details"
           " USING (id) WHERE id > ? AND id <= ? ORDER BY id",
           after, last);
       bytes > 0 && letters.next();) {
    const std::int64_t id = ids.emplace_back(letters.integer(0));
    // However small, a row that is far from the last one, or in an index, changes pages of its own.
    const bool scattered = id != after + 1 || !letters.is_null(2);
    bytes -= row_overhead + letters.integer(1) + (scattered ? page_size : 0);
    after = id;
  }
  return ids;
}

struct clearance {
  std::uint64_t seen = 0;
  std::uint64_t cleared = 0;
};

// In batches, which keep the log short and let other writers in. It goes once through the ids that
// were there at the start, so it ends even while workers make more dead letters.
clearance clear_dead(file_session& session, std::size_t (*clear)(database&, id_list&)) {
  const std::int64_t last =
      session.use().checked_db().first("SELECT max(id) FROM dead").value_or(before_every_id);
  clearance total;
  for (std::int64_t after = before_every_id, bytes = batch_bytes; after < last;) {
    try {
      id_list ids;
      std::size_t cleared = 0;
      session.use().write(connection::purpose::maintenance, [&](database& db) {
        ids = next_batch(db, after, last, bytes);
        cleared = clear(db, ids);
      });
      after = ids.empty() ? last : ids.back();
      total.seen += ids.size();
      total.cleared += cleared;
    } catch (const space_error&) {
      bytes /= 4;
      if (bytes < page_size) {
        throw;
      }
    }
  }
  return total;
}

std::size_t revive_batch(database& db, id_list& ids) {
  std::size_t revived = 0;
  for (const std::int64_t id : ids) {
    revived += revive(db, id) ? 0U : 1U;
  }
  return revived;
}

std::size_t purge_batch(database& db, id_list& ids) {
  for_each_run(ids, [&](std::int64_t first, std::int64_t last) {
    db.run("DELETE FROM messages WHERE id BETWEEN ? AND ?", first, last);
    db.run("DELETE FROM millrace_details WHERE id BETWEEN ? AND ?", first, last);
    db.run("DELETE FROM dead WHERE id BETWEEN ? AND ?", first, last);
  });
  forget_push_times(db, ids);
  return ids.size();
}

}  // namespace

std::optional<std::int64_t> revive(database& db, std::int64_t id) {
  const std::string unique =
      db.bytes("SELECT unique_value FROM millrace_details WHERE id = ? AND phase = 2", id);
  if (const auto holder = unique.empty() ? std::nullopt : holder_of(db, unique)) {
    return holder;
  }
  activate(db, id);
  db.run("DELETE FROM dead WHERE id = ?", id);
  return std::nullopt;
}

std::uint64_t retry_all_dead(file_session& session) {
  const auto [seen, revived] = clear_dead(session, revive_batch);
  if (revived < seen) {
    session.options().log(left_dead_report(seen - revived));
  }
  return revived;
}

std::uint64_t purge_all_dead(file_session& session) {
  return clear_dead(session, purge_batch).cleared;
}

}  // namespace millrace::detail::sqlite
