#include "queues/sqlite/push_times.hpp"

#include <algorithm>

namespace millrace::detail::sqlite {

std::optional<std::int64_t> push_time(database& db, std::int64_t id) {
  return db.first("SELECT at FROM millrace_pushes WHERE id <= ? ORDER BY id DESC LIMIT 1", id);
}

void forget_push_times(database& db, std::span<const std::int64_t> deleted) {
  for (auto each = deleted.begin(); each != deleted.end();) {
    const std::int64_t end =
        db.first("SELECT id FROM millrace_pushes WHERE id > ? ORDER BY id LIMIT 1", *each)
            .value_or(INT64_MAX);
    db.run(
        "DELETE FROM millrace_pushes WHERE id = (SELECT max(id) FROM millrace_pushes WHERE id <= ?)"
        " AND NOT EXISTS (SELECT 1 FROM messages"
        " WHERE messages.id >= millrace_pushes.id AND messages.id < ?)",
        *each, end);
    each = std::lower_bound(each + 1, deleted.end(), end);
  }
}

}  // namespace millrace::detail::sqlite
