#include "queues/sqlite/key_lengths.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "queues/sqlite/largest_groups.hpp"
#include "queues/sqlite/read_budget.hpp"

// A key's entries in millrace_keys are quick to count, but some may be of finished messages, and to
// tell which takes a lookup for each. So only a key that might be among the longest gets those.
namespace millrace::detail::sqlite {
namespace {

struct key_entries {
  std::string key;
  std::uint64_t count = 0;
  std::int64_t last_id = INT64_MIN;
};

/// Reads on from `current`, and adds to `found` the keys that it passes and `longest` might keep.
/// False at the end.
bool count_entries(database& db, key_entries& current, const largest_groups& longest,
                   std::vector<key_entries>& found) {
  const auto end_key = [&] {
    if (longest.would_keep(current.key, current.count)) {
      found.push_back(current);
    }
  };
  const std::string start = current.key;
  rows entry = db.query("SELECT key, id FROM millrace_keys WHERE (key, id) > (?, ?) ORDER BY 1, 2",
                        blob{start}, current.last_id);
  for (read_budget budget; !budget.is_spent();) {
    if (!entry.next()) {
      end_key();
      return false;
    }
    if (const std::string_view key = entry.bytes(0); key != current.key) {
      end_key();
      current.key = key;
      current.count = 0;
    }
    ++current.count;
    current.last_id = entry.integer(1);
    budget.spend(current.key.size());
  }
  return true;
}

/// Offers the key without its finished messages, unless too few are left.
void offer_unfinished(database& db, const key_entries& entries, largest_groups& longest) {
  constexpr std::size_t lookups_at_once = 4096;
  std::uint64_t at_most = entries.count;
  std::uint64_t unfinished = 0;
  std::optional<std::int64_t> first;
  for (std::int64_t after = INT64_MIN; longest.would_keep(entries.key, at_most);) {
    rows entry = db.query(
        "SELECT id, details.id IS NULL FROM millrace_keys"
        " LEFT JOIN millrace_details AS details USING (id)"
        " WHERE millrace_keys.key = ? AND id > ? AND id <= ? ORDER BY id",
        blob{entries.key}, after, entries.last_id);
    for (read_budget budget(lookups_at_once); !budget.is_spent(); budget.spend(0)) {
      if (!entry.next()) {
        return longest.offer(entries.key, unfinished, first.value_or(0));
      }
      after = entry.integer(0);
      if (entry.integer(1) == 0) {
        ++unfinished;
        first = first.value_or(after);
      } else if (!longest.would_keep(entries.key, --at_most)) {
        return;
      }
    }
  }
}

}  // namespace

std::vector<message_group> longest_keys(database& db, std::size_t most) {
  largest_groups longest(most);
  key_entries current;
  for (bool has_more = true; has_more;) {
    std::vector<key_entries> found;
    has_more = count_entries(db, current, longest, found);
    for (const key_entries& each : found) {
      offer_unfinished(db, each, longest);
    }
  }
  return std::move(longest).take();
}

}  // namespace millrace::detail::sqlite
