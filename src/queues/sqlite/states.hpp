#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "queues/sqlite/database.hpp"

// The steps that pushes, workers and operators share in moving a message between the tables of
// docs/queue-file-format.md. A message is active (phase 0 in millrace_details) unless it is
// scheduled (1) or dead (2). Each function requires a write transaction.
namespace millrace::detail::sqlite {

/// Gives a message that has become active its first state: ready at attempt 1, or blocked.
void enter(database& db, std::int64_t id, std::string_view key, std::int64_t priority);

/// Makes a scheduled or dead message active. Its row of that state is the caller's to delete.
void activate(database& db, std::int64_t id);

/// Makes a message that has become a dead letter give up its key and its unique value.
void deactivate(database& db, std::int64_t id);

/// Deletes all that there is of a message, whatever its state.
void remove_message(database& db, std::int64_t id);

/// Removes up to `most` messages that deleted_turn_holder finds, so that their keys go on.
void remove_deleted_turn_holders(database& db, std::size_t most);

/// The unfinished message that has this unique value.
[[nodiscard]] std::optional<std::int64_t> holder_of(database& db, std::string_view unique);

}  // namespace millrace::detail::sqlite
