#pragma once

#include <cstdint>
#include <optional>

#include "queues/sqlite/database.hpp"
#include "queues/sqlite/file_session.hpp"

namespace millrace::detail::sqlite {

/// Makes a dead letter ready. If an unfinished message has its unique value, it changes nothing and
/// returns that message's id. Requires a write transaction.
[[nodiscard]] std::optional<std::int64_t> revive(database& db, std::int64_t id);

// As the queue's members of the same purpose.
std::uint64_t retry_all_dead(file_session& session);
std::uint64_t purge_all_dead(file_session& session);

}  // namespace millrace::detail::sqlite
