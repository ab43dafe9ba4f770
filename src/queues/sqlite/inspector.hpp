#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/database.hpp"
#include "queues/sqlite/id_page.hpp"
#include "queues/sqlite/worker_liveness.hpp"
#include "queues/sqlite/worker_records.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::sqlite {

/// The queue at one moment, as an operator sees it. Rows move only when a worker moves them, so it
/// gives each message as a worker would find it: ready, if its delay is over or its holder has
/// died.
///
/// It keeps a read open, which makes the log grow for all writers, so it must not live long.
class inspector {
 public:
  inspector(database& db, const worker_liveness& workers);

  [[nodiscard]] queue_counts counts();
  [[nodiscard]] queue_activity activity();

  /// Without its body and headers. Nothing if there is no such message.
  [[nodiscard]] std::optional<message_info> describe(std::int64_t id);

  /// Adds the body and headers to what describe gave.
  void read_content(std::int64_t id, std::size_t max_body_size, message_info& info);

  /// The next ids in (after, last] whose messages may match the filter's state and key.
  [[nodiscard]] id_page candidates(const message_filter& filter, std::int64_t after,
                                   std::int64_t last, unsigned empty_pages);

 private:
  [[nodiscard]] std::optional<interval> oldest_ready_age();
  [[nodiscard]] bool add_state(std::int64_t id, const rows& row, message_info& info);
  void add_holder(std::int64_t id, std::int64_t worker, message_info& info);

  database& db_;
  const worker_liveness& workers_;
  const rows snapshot_;
  const clock_reading now_ = read_clocks();
  std::optional<std::vector<worker_record>> live_workers_;  // Read when first needed.
};

}  // namespace millrace::detail::sqlite
