#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "queues/sqlite/database.hpp"
#include "queues/sqlite/settings.hpp"
#include "queues/sqlite/worker_liveness.hpp"

namespace millrace::detail::sqlite {

/// Decides which workers' messages may be recovered.
///
/// The processes that a worker has started are killed only after it has died. Where it matters that
/// they are gone, for a key or a shared concurrency, a worker must be dead at two looks in a row.
///
/// Thread safety: one thread at a time.
class dead_worker_finder {
 public:
  [[nodiscard]] std::vector<std::int64_t> look(database& db, const worker_liveness& workers) {
    const std::vector<std::int64_t> dead_before = std::exchange(dead_, {});
    std::vector<std::int64_t> recoverable;
    for (const std::int64_t worker : db.numbers("SELECT DISTINCT worker FROM in_flight")) {
      if (workers.is_alive(worker)) {
        continue;
      }
      dead_.push_back(worker);
      if (std::ranges::count(dead_before, worker) > 0 || !must_not_overlap(db, worker)) {
        recoverable.push_back(worker);
      }
    }
    return recoverable;
  }

 private:
  static bool must_not_overlap(database& db, std::int64_t worker) {
    return read_settings(db).limits.concurrency ||
           db.first(
               "SELECT id FROM in_flight CROSS JOIN millrace_details USING (id)"
               " WHERE worker = ? AND key IS NOT NULL",
               worker);
  }

  std::vector<std::int64_t> dead_;  // At the last look.
};

}  // namespace millrace::detail::sqlite
