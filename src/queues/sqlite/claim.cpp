#include "queues/sqlite/claim.hpp"

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "queues/message_bytes.hpp"
#include "queues/poison.hpp"
#include "queues/sqlite/format.hpp"
#include "queues/sqlite/states.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail::sqlite {
namespace {

// A blob's length is known without reading it.
constexpr const char* select_ready = R"(
SELECT id, attempt, suspicion, ifnull(length(body), -1), length(headers),
  CASE WHEN length(body) <= ?1 THEN body END, CASE WHEN length(headers) <= ?2 THEN headers END,
  details.id, key, priority, deferrals
FROM ready LEFT JOIN messages USING (id) LEFT JOIN millrace_details AS details USING (id)
ORDER BY id)";

constexpr const char* select_ranked = R"(
SELECT id, attempt, suspicion, ifnull(length(body), -1), length(headers),
  CASE WHEN length(body) <= ?1 THEN body END, CASE WHEN length(headers) <= ?2 THEN headers END,
  details.id, key, ranked.priority, deferrals
FROM millrace_ranked AS ranked
  LEFT JOIN messages USING (id) LEFT JOIN millrace_details AS details USING (id)
WHERE ranked.priority >= ?3 ORDER BY ranked.priority DESC, id)";

namespace column {
enum : int {
  id,
  attempt,
  suspicion,
  body_size,
  headers_size,
  body,
  headers,
  has_details,
  key,
  priority,
  deferrals
};
}

/// Fills in `loan` where it lies, since a delivery is costly to move.
void read_delivery(const rows& row, std::size_t body_limit, delivery& loan) {
  const std::string_view body = row.bytes(column::body);
  const std::string_view encoded_headers = row.bytes(column::headers);
  // Another program may have stored a text, whose length SQLite gives in characters.
  const auto body_size =
      std::max(static_cast<std::size_t>(row.integer(column::body_size)), body.size());
  const auto headers_size =
      std::max(static_cast<std::size_t>(row.integer(column::headers_size)), encoded_headers.size());
  const std::int64_t suspected = row.integer(column::suspicion);
  loan.content.body = body;
  loan.content.id = std::to_string(row.integer(column::id));
  loan.content.attempt = static_cast<unsigned>(row.integer(column::attempt));
  loan.suspect = suspected != suspicion::none;
  if (row.integer(column::has_details) != 0) {
    loan.content.key = row.bytes(column::key);
    loan.content.priority = static_cast<int>(row.integer(column::priority));
    loan.deferrals = static_cast<unsigned>(row.integer(column::deferrals));
  }
  loan.defect = defect_of(suspected == suspicion::poison, body_size, body_limit);
  read_headers(encoded_headers, headers_size, loan);
}

/// One claim, as it goes from table to table.
class claimer {
 public:
  claimer(database& db, std::int64_t worker, const claim_limits& limits)
      : db_(db), worker_(worker), limits_(limits) {
    constexpr std::size_t usual_most = 512;
    taken_.batch.reserve(std::min(limits.messages, usual_most));
  }

  void take_ranked(std::int64_t lowest_priority) {
    for (const std::int64_t id : read(db_.query(select_ranked, as_integer(limits_.body_size),
                                                as_integer(max_headers_size), lowest_priority))) {
      db_.run(
          "REPLACE INTO in_flight SELECT id, attempt, suspicion, ?, 0 FROM millrace_ranked"
          " WHERE id = ?",
          worker_, id);
      db_.run("DELETE FROM millrace_ranked WHERE id = ?", id);
    }
  }

  void take_ready() {
    const std::span<const std::int64_t> ids =
        read(db_.query(select_ready, as_integer(limits_.body_size), as_integer(max_headers_size)));
    if (!ids.empty()) {
      db_.run("REPLACE INTO in_flight SELECT id, attempt, suspicion, ?, 0 FROM ready WHERE id <= ?",
              worker_, ids.back());
      db_.run("DELETE FROM ready WHERE id <= ?", ids.back());
    }
  }

  // An orphan's removal can make the next of its key ready, so it has to follow the moves above.
  claimed finish() && {
    for (const std::int64_t id : orphans_) {
      remove_message(db_, id);
    }
    taken_.orphans = orphans_.size();
    return std::move(taken_);
  }

 private:
  /// Adds rows to the batch while it has room, and returns their ids.
  std::span<const std::int64_t> read(rows next) {
    const std::size_t before = taken_.ids.size();
    while (taken_.ids.size() < limits_.messages && bytes_ < limits_.bytes &&
           orphans_.size() < limits_.orphans && next.next()) {
      const std::int64_t id = next.integer(column::id);
      if (next.integer(column::body_size) >= 0) {
        taken_.ids.push_back(id);
        read_delivery(next, limits_.body_size, taken_.batch.emplace_back());
        bytes_ += message_bytes(taken_.batch.back().content);
      } else {
        orphans_.insert(id);
      }
    }
    return std::span(taken_.ids).subspan(before);
  }

  database& db_;
  const std::int64_t worker_;
  const claim_limits& limits_;
  claimed taken_;
  std::size_t bytes_ = 0;
  std::set<std::int64_t> orphans_;
};

}  // namespace

claimed claim(database& db, std::int64_t worker, const claim_limits& limits) {
  claimer batch(db, worker, limits);
  batch.take_ranked(1);
  batch.take_ready();
  batch.take_ranked(INT64_MIN);
  return std::move(batch).finish();
}

}  // namespace millrace::detail::sqlite
