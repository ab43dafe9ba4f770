#pragma once

#include <charconv>
#include <cstdint>
#include <functional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <millrace/queue_admin.hpp>

// What every queue_admin accepts, and its words for the rest.
namespace millrace::detail {

/// The queue is in order, but the message is not in a state for what was asked.
class action_refused : public queue_error {
 public:
  using queue_error::queue_error;
};

class message_not_found : public action_refused {
 public:
  using action_refused::action_refused;
};

[[nodiscard]] inline message_not_found unknown_message(const std::string& id) {
  return message_not_found("there is no message " + id + ": it is finished, or never existed");
}

[[nodiscard]] inline action_refused unique_value_taken(std::int64_t id, std::int64_t holder) {
  return action_refused("message " + std::to_string(id) + " stays dead: message " +
                        std::to_string(holder) + " has its unique value and is unfinished");
}

/// The line that is logged when queue::retry_dead has left some dead.
[[nodiscard]] inline std::string left_dead_report(std::uint64_t letters) {
  return std::to_string(letters) +
         " of the dead letters stay dead: unfinished messages have their unique values";
}

/// The number that `id` spells. Throws unknown_message if it spells none.
[[nodiscard]] inline std::int64_t parse_id(const std::string& id) {
  std::int64_t number = 0;
  std::from_chars(id.data(), id.data() + id.size(), number);
  if (std::to_string(number) != id) {
    throw unknown_message(id);
  }
  return number;
}

[[nodiscard]] inline std::set<std::int64_t> parse_ids(const std::vector<std::string>& ids) {
  std::set<std::int64_t> numbers;
  for (const std::string& id : ids) {
    numbers.insert(parse_id(id));
  }
  return numbers;
}

enum class admin_action { cancel, promote, retry_dead, purge_dead };

/// Why `action` does not apply to a message in `state`. Empty if it does.
[[nodiscard]] inline std::string_view objection_to(admin_action action, message_state state) {
  if (action == admin_action::retry_dead || action == admin_action::purge_dead) {
    return state == message_state::dead ? "" : "is not a dead letter";
  }
  if (state == message_state::dead) {
    return "is a dead letter, which can only be retried or purged";
  }
  const bool is_too_late = action == admin_action::promote && state == message_state::in_flight;
  return is_too_late ? "is in flight, not delayed" : "";
}

/// Throws action_refused unless `action` applies to a message in `state`.
inline void require_state(admin_action action, std::int64_t id, message_state state) {
  if (const std::string_view why = objection_to(action, state); !why.empty()) {
    throw action_refused("message " + std::to_string(id) + ' ' + std::string(why));
  }
}

/// queue::list_dead, for a queue that has a queue_admin.
inline void list_dead_through(queue_admin& admin,
                              const std::function<void(const dead_letter&)>& visit) {
  admin.list({.state = message_state::dead}, [&](const message_info& each) {
    visit({.content = each.content, .reason = each.last_error});
  });
}

inline void require_valid(const message_filter& filter) {
  if (filter.key && filter.key->empty()) {
    throw std::invalid_argument("millrace: the key to list is empty");
  }
}

/// `limits` with what `change` sets or lifts. Throws std::invalid_argument.
[[nodiscard]] inline queue_limits changed(queue_limits limits, const queue_limits& change) {
  if (change.concurrency == 0U) {
    throw std::invalid_argument("millrace: a concurrency must be at least 1; pause stops all work");
  }
  if (change.concurrency) {
    limits.concurrency = change.concurrency == unbounded ? std::nullopt : change.concurrency;
  }
  if (const rate_limit& rate = change.rate; rate.starts == unbounded) {
    limits.rate = {};
  } else if (rate.starts) {
    if (rate.starts == 0U || rate.burst == 0 || rate.per == interval() ||
        rate.per == interval::forever()) {
      throw std::invalid_argument(
          "millrace: a rate needs at least one start, a burst of at least one, and a period");
    }
    limits.rate = rate;
  }
  return limits;
}

}  // namespace millrace::detail
