#pragma once

#include <cstddef>
#include <span>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"

namespace millrace::detail::sqlite {

/// Adds the messages whose unique values are free, and returns how many. Requires a write
/// transaction.
[[nodiscard]] std::size_t insert_messages(database& db, std::span<const message> batch);

}  // namespace millrace::detail::sqlite
