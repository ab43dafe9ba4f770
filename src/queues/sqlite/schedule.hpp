#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <millrace/queue.hpp>

#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/database.hpp"

// Messages that were pushed with a delay or a time. Unlike a retry, none may come early: a delay
// has to be over both by the wall clock and, until the next boot, by the uptime.
namespace millrace::detail::sqlite {

/// The wall_time at which a message that is pushed now is due. Nothing if it is due already.
[[nodiscard]] std::optional<std::int64_t> due_time(const message& content,
                                                   const clock_reading& now);

/// Gives a new message its state.
void schedule(database& db, std::int64_t id, std::int64_t due, interval delay,
              const clock_reading& now);

/// Makes a message active, if it is scheduled.
void release_scheduled(database& db, std::int64_t id);

/// Releases up to `most` messages that are due.
void release_due_scheduled(database& db, std::size_t most);

}  // namespace millrace::detail::sqlite
