#pragma once

#include <cstddef>
#include <list>

#include <millrace/queue.hpp>

namespace millrace::detail::consuming {

/// A message from its fetch to its settlement.
struct held_message {
  message content{};
  /// Has the receipt from the start, and the verdict once the message is finished.
  settlement result{};
  bool runs_alone = false;  ///< It is a suspect on its last attempt.
  std::size_t bytes = 0;    ///< Its body and headers, if it was fetched under a byte budget.
  std::size_t weight = 0;   ///< What its task holds of that budget, once it has a permit.
};

/// A message goes from part to part by splicing, which allocates nothing. So once it is in a list,
/// no lack of memory can keep it from being finished.
using message_list = std::list<held_message>;

[[nodiscard]] inline bool is_failure(verdict outcome) {
  return outcome == verdict::retry || outcome == verdict::dead_letter;
}

/// Moves the first message of `from`, which must have one, to the end of `to`.
inline void move_first(message_list& from, message_list& to) noexcept {
  to.splice(to.end(), from, from.begin());
}

/// Moves every message of `unstarted` to the end of `finished`, to go back at no cost in attempts.
inline void give_back(message_list& unstarted, message_list& finished) noexcept {
  for (held_message& each : unstarted) {
    each.result.outcome = verdict::give_back;
  }
  finished.splice(finished.end(), unstarted);
}

}  // namespace millrace::detail::consuming
