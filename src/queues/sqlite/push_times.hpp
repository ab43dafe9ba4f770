#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "queues/sqlite/database.hpp"

// When messages were pushed. A trigger records it, so that any program's pushes have a time, and
// one row serves for all the ids up to the next row's, so that a batch costs one.
namespace millrace::detail::sqlite {

/// As a wall_time, up to 10 ms early.
[[nodiscard]] std::optional<std::int64_t> push_time(database& db, std::int64_t id);

/// Drops the rows that serve no message, now that these are gone. The ids must be in order.
void forget_push_times(database& db, std::span<const std::int64_t> deleted);

}  // namespace millrace::detail::sqlite
