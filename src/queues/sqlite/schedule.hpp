#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <millrace/queue.hpp>

#include "queues/sqlite/clocks.hpp"
#include "queues/sqlite/database.hpp"

// Messages that were pushed with a delay or a time. Unlike a retry, none may come early. So a
// delay goes by the uptime until the next boot, and only then by the wall clock, as a time does.
namespace millrace::detail::sqlite {

/// The wall_time at which a message that is pushed now is due. Nothing if it is due already.
[[nodiscard]] std::optional<std::int64_t> due_time(const message& content,
                                                   const clock_reading& now);

/// Gives a new message its state.
void schedule(database& db, std::int64_t id, std::int64_t due, const message& content,
              const clock_reading& now);

/// Makes a message active, if it is scheduled.
void release_scheduled(database& db, std::int64_t id);

/// False if release_due_scheduled would have nothing to do.
[[nodiscard]] bool any_scheduled_may_be_due(database& db, const clock_reading& now);

/// Releases messages that are due, looking at up to `most`. False if there may be more.
[[nodiscard]] bool release_due_scheduled(database& db, std::size_t most);

}  // namespace millrace::detail::sqlite
