#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

struct claim_limits {
  std::size_t messages = 0;
  std::size_t bytes = SIZE_MAX;  ///< The message that brings the batch this far is its last.
  std::size_t body_size = 0;     ///< A longer body is left in the file, and is a defect.
  std::size_t orphans = 0;
};

struct claimed {
  std::vector<delivery> batch;    ///< With no receipts yet.
  std::vector<std::int64_t> ids;  ///< Of the batch.
  std::size_t orphans = 0;        ///< Ready rows that had no message, and are gone now.
};

/// Lends the most urgent ready messages to `worker`. Requires a write transaction.
[[nodiscard]] claimed claim(database& db, std::int64_t worker, const claim_limits& limits);

}  // namespace millrace::detail::sqlite
