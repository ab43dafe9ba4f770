#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"

// How a worker moves messages between the tables of docs/queue-file.md. Each function requires a
// write transaction, and none is put off by a row that somebody has added or deleted by hand.
namespace millrace::detail::sqlite {

struct loan_outcome {
  std::int64_t id;  ///< The message's.
  settlement how;
};

/// Ends these loans, apart from any that has passed from `worker` to another.
void settle(database& db, std::int64_t worker, std::span<const loan_outcome> outcomes);

/// Makes up to `most` of a dead worker's messages ready, as suspects. Returns how many.
std::size_t recover(database& db, std::int64_t worker, std::size_t most);

/// Makes up to `most` messages ready whose delay is over.
void release_due_retries(database& db, std::size_t most);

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

/// Lends the oldest ready messages to `worker`.
[[nodiscard]] claimed claim(database& db, std::int64_t worker, const claim_limits& limits);

}  // namespace millrace::detail::sqlite
