// The audits of the controls that a message carries.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "soak/controls/audits.hpp"
#include "soak/controls/plan.hpp"

namespace millrace::test::soak {
namespace {

bool shows_it_unfinished(event what) {
  return what == event::began || what == event::cancelled;
}

}  // namespace

// A message has its place from its push. One that was delayed or dead is known to have it only
// from its next start.
std::string audit_keys(std::span<const record> records, findings& found) {
  struct key_history {
    std::vector<std::int64_t> starts;
    int running = 0;
  };
  struct place {
    key_history* key = nullptr;
    std::optional<std::ptrdiff_t> since;  ///< An index in the key's starts.
  };
  std::map<std::int64_t, key_history> keys;
  std::map<std::int64_t, place> messages;
  for (const record& each : records) {
    if (each.what == event::pushed && each.key != 0) {
      key_history& key = keys[each.key];
      messages[each.number] = {
          .key = &key,
          .since = each.value == 0 ? std::optional(std::ssize(key.starts)) : std::nullopt};
    }
    const auto keyed = messages.find(each.number);
    if (keyed == messages.end()) {
      continue;
    }
    auto& [key, since] = keyed->second;
    if (shows_it_unfinished(each.what) && since) {
      found.require(std::none_of(key->starts.begin() + *since, key->starts.end(),
                                 [&](std::int64_t other) { return other > each.number; }),
                    "was passed by a younger one of its key", each.number);
    }
    if (each.what == event::began) {
      found.require(++key->running == 1, "overlapped another of its key", each.number);
      since = std::ssize(key->starts);
      key->starts.push_back(each.number);
    } else if (ends_a_run(each.what)) {
      --key->running;
    } else if (each.what == event::revived) {
      since.reset();
    }
  }
  return std::to_string(messages.size()) + " messages had " + std::to_string(keys.size()) + " keys";
}

// A queue that ignored priorities would have half of the pairs in order.
std::string audit_priorities(std::span<const record> records, findings& found) {
  std::map<std::int64_t, const record*> unstarted;
  std::map<moment, std::vector<int>> started_of_batch;
  std::int64_t pairs = 0;
  std::int64_t in_order = 0;
  for (const record& each : records) {
    if (each.what == event::pushed && each.key == 0 && each.value == 0) {
      unstarted[each.number] = &each;
    } else if (each.what == event::began && unstarted.contains(each.number)) {
      const record& push = *unstarted.extract(each.number).mapped();
      std::vector<int>& started = started_of_batch[push.time];
      for (const int earlier : started) {
        pairs += earlier != push.priority ? 1 : 0;
        in_order += earlier > push.priority ? 1 : 0;
      }
      started.push_back(push.priority);
    }
  }
  std::string figures = std::to_string(in_order) + " of " + std::to_string(pairs) +
                        " pairs started in the order of their priorities";
  found.require(pairs < 1000 || in_order * 3 >= pairs * 2, "priority had too little effect",
                figures);
  return figures;
}

// Once a value has gone to another message, its holder must show no sign of being unfinished.
std::string audit_unique_values(std::span<const record> records, findings& found) {
  std::map<std::int64_t, std::int64_t> value_of;
  std::map<std::int64_t, std::int64_t> holder_of;
  std::map<std::int64_t, moment> displaced_by;
  for (const record& each : records) {
    if (each.what == event::pushed && each.unique != 0) {
      value_of[each.number] = each.unique;
    }
    if (each.what == event::refused) {
      found.require(holder_of.contains(each.unique), "was refused for a new value", each.number);
    }
    const auto value = value_of.find(each.number);
    if (value == value_of.end()) {
      continue;
    }
    if (each.what == event::pushed || each.what == event::revived) {
      displaced_by[std::exchange(holder_of[value->second], each.number)] = each.until;
      displaced_by[each.number] = moment::max();
    } else if (shows_it_unfinished(each.what)) {
      found.require(each.time < displaced_by[each.number], "shared its unique value", each.number);
    }
    if (each.what == event::cancelled) {
      value_of.erase(value);  // It may still start once.
    }
  }
  return std::to_string(holder_of.size()) + " unique values";
}

std::string audit_delays(std::span<const record> records, findings& found) {
  struct delay {
    moment from{};
    moment length{};
    std::int64_t worker = -1;  ///< Whose settlement sets it, if that worker lives to send it.
  };
  std::map<std::int64_t, delay> delays;
  std::map<std::int64_t, moment> promoted_by;
  std::set<std::int64_t> killed;
  std::int64_t judged = 0;
  for (const record& each : records) {
    if (each.what == event::pushed) {
      delays[each.number] = {.from = each.time, .length = moment(each.value)};
    } else if (each.what == event::failed || each.what == event::busy) {
      const auto length = each.what == event::busy ? busy_for : backoff * (1 << (each.value - 1));
      delays[each.number] = {.from = each.time, .length = length, .worker = each.worker};
    } else if (each.what == event::promoted) {
      promoted_by[each.number] = each.until;
    } else if (each.what == event::killed) {
      killed.insert(each.worker);
    } else if (each.what == event::began) {
      const delay last = std::exchange(delays[each.number], {});
      if (last.length > 0ns && promoted_by[each.number] < last.from &&
          !killed.contains(last.worker)) {
        ++judged;
        found.require(each.time >= last.from + last.length, "started early", each.number);
      }
    }
  }
  return std::to_string(judged) + " starts came after a delay";
}

}  // namespace millrace::test::soak
