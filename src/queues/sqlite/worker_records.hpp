#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/sqlite/database.hpp"
#include "queues/sqlite/worker_liveness.hpp"

// What the file tells an operator of its workers. No decision about a message depends on it.
namespace millrace::detail::sqlite {

[[nodiscard]] bool is_recorded(database& db, std::int64_t worker);

/// Records this process as `worker` since the wall_time `started`, and drops the dead workers.
void record_worker(database& db, const worker_liveness& workers, std::int64_t worker,
                   std::int64_t started);

/// Call it before `worker` claims, to have the time of that known.
void record_claim_time(database& db, std::int64_t worker);

/// When `worker` claimed a message that it holds, as a wall_time up to 10 ms early.
[[nodiscard]] std::optional<std::int64_t> claim_time(database& db, std::int64_t worker,
                                                     std::int64_t id);

struct worker_record {
  std::int64_t id = 0;
  worker_info info{};
};

/// Oldest first.
[[nodiscard]] std::vector<worker_record> live_workers(database& db, const worker_liveness& workers);

}  // namespace millrace::detail::sqlite
