#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"
#include "queues/statistics.hpp"

// How messages leave `in_flight` and `delayed`. Each function requires a write transaction, and
// none is put off by a row that somebody has added or deleted by hand.
namespace millrace::detail::sqlite {

struct loan_outcome {
  std::int64_t id;  ///< The message's.
  settlement how;
};

/// The messages that `worker` holds and an operator has cancelled, in order.
[[nodiscard]] std::vector<std::int64_t> cancelled_loans(database& db, std::int64_t worker);

/// Ends these loans, apart from any that has passed from `worker` to another. A cancelled message
/// is removed, here and by recover. Returns the tally of those that it ended.
settlement_totals settle(database& db, std::int64_t worker, std::span<const loan_outcome> outcomes);

/// Makes up to `most` of a dead worker's messages ready, as suspects. Returns how many.
std::size_t recover(database& db, std::int64_t worker, std::size_t most);

/// Makes a message ready, if it is in `delayed`.
void release_retry(database& db, std::int64_t id);

/// Makes up to `most` messages ready whose delay is over.
void release_due_retries(database& db, std::size_t most);

}  // namespace millrace::detail::sqlite
