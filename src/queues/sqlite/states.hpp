#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "queues/sqlite/database.hpp"

// The steps that pushes, workers and operators share in moving a message between the tables of
// docs/queue-file-format.md. Each that writes requires a write transaction.
//
// Invariant: of a key's active messages, all but one are in millrace_blocked. That one has the
// key's turn and goes through the states as any message does, so a claim never looks at keys.
namespace millrace::detail::sqlite {

/// A message that is about to become active, and has no state.
struct arrival {
  std::int64_t id = 0;
  std::string key{};
  std::int64_t priority = 0;
};

/// Gives a message that has no state its row among the ready ones of its priority.
void make_ready(database& db, std::int64_t id, std::int64_t attempt, std::int64_t suspicion);

/// Whether the key is free, or the message could take the turn from a younger one that has not
/// started, which is then blocked. Call it before the message is active, and then `enter`.
[[nodiscard]] bool take_turn(database& db, const arrival& next);

/// Makes the message ready at attempt 1, or blocked.
void enter(database& db, const arrival& next, bool has_turn);

/// Makes a scheduled or dead message active. Its row of that state is the caller's to delete.
void activate(database& db, std::int64_t id);

/// Makes the key's oldest message ready. Call it once the one that had the turn is not active.
void pass_turn(database& db, std::string_view key);

/// Makes an active message that has become a dead letter give up its key and its unique value.
void deactivate(database& db, std::int64_t id);

/// Deletes all that there is of a message, whatever its state.
void remove_message(database& db, std::int64_t id);

/// The unfinished message that has this unique value.
[[nodiscard]] std::optional<std::int64_t> holder_of(database& db, std::string_view unique);

/// A message that was deleted by hand while it had the turn for which the oldest blocked one waits.
[[nodiscard]] std::optional<std::int64_t> deleted_turn_holder(database& db);

/// Removes up to `most` of those, so that their keys go on.
void remove_deleted_turn_holders(database& db, std::size_t most);

}  // namespace millrace::detail::sqlite
