#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "queues/sqlite/database.hpp"

// Whose turn it is in each key. Each function that writes requires a write transaction.
//
// Of a key's active messages, all but one are in millrace_blocked. That one has the turn, and goes
// through the states as any message does, so a claim never looks at keys.
//
// millrace_keys has the active messages of each key in order. But neighbours in time are far apart
// there, so to change it at every acknowledgement would write a page for each. Instead a message's
// `next` names its successor, which lies near it in every other table, and the entry in
// millrace_keys is left behind. Whenever there is no such shortcut, the successor is looked up and
// the stale entries are dropped. A key with no active message has no entry.
//
// `next` is NULL for no shortcut. It is 0 for a message that must not get one, because an older
// message waits for it and would be passed over.
namespace millrace::detail::sqlite {

/// Puts an active message with a key in its place by age, as ready at attempt 1 or as blocked. It
/// takes the turn from a younger message that is ready at attempt 1.
void join_key(database& db, std::string_view key, std::int64_t id, std::int64_t priority);

/// Takes a message out of its key, and passes the turn on if it had it.
void leave_key(database& db, std::string_view key, std::int64_t id);

/// A message that had the turn, and whose details have been deleted.
struct ended_turn {
  std::string key;
  std::int64_t next = 0;
};

/// As leave_key for each, at a fraction of the cost.
void pass_turns(database& db, std::span<const ended_turn> ended);

/// A message that was deleted by hand, and is first in the key of the oldest blocked one.
[[nodiscard]] std::optional<std::int64_t> deleted_turn_holder(database& db);

}  // namespace millrace::detail::sqlite
