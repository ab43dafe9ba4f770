#pragma once

#include <cstdint>

#include "queues/sqlite/database.hpp"

// Ready messages are in `ready`, or with a priority other than 0 in `millrace_ranked`.
namespace millrace::detail::sqlite {

struct ready_row {
  std::int64_t id = 0;
  std::int64_t priority = 0;
  std::int64_t attempt = 1;
  std::int64_t suspicion = 0;
};

inline void make_ready(database& db, const ready_row& row) {
  if (row.priority == 0) {
    db.run("REPLACE INTO ready VALUES (?, ?, ?)", row.id, row.attempt, row.suspicion);
  } else {
    db.run("REPLACE INTO millrace_ranked VALUES (?, ?, ?, ?)", row.id, row.attempt, row.suspicion,
           row.priority);
  }
}

[[nodiscard]] inline std::int64_t priority_of(database& db, std::int64_t id) {
  return db.first("SELECT priority FROM millrace_details WHERE id = ?", id).value_or(0);
}

}  // namespace millrace::detail::sqlite
