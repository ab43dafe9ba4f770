#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>

#include <millrace/detail/awaited.hpp>
#include <millrace/future.hpp>
#include <millrace/queue.hpp>

namespace millrace::detail::consuming {

using clock = std::chrono::steady_clock;

/// The pool's task that stands for a waiting message. The inbox may have two messages trade theirs.
struct task_link {
  /// What the task knows itself by: the receipt of the message that it was posted for.
  std::uint64_t ticket = 0;
  /// Only the loop's thread uses the future, which stays where it is in a trade.
  std::unique_ptr<future<void>> outcome{};
};

/// A message from its fetch to its settlement.
struct held_message {
  message content{};
  /// Has the receipt from the start, and the verdict once the message is finished.
  settlement result{};
  bool runs_alone = false;  ///< It is a suspect on its last attempt.
  std::size_t bytes = 0;    ///< Its body and headers, if it was fetched under a byte budget.
  std::size_t weight = 0;   ///< What its task holds of that budget, once it has a permit.
  unsigned deferrals = 0;
  std::optional<clock::time_point> start_at{};
  interval start_within{};
  /// Its handler's token comes from this. It has no state if the handler takes none.
  std::stop_source stop{std::nostopstate};

  // The handler's run writes these.
  awaited pending{};        ///< What the handler has returned, until that is ready.
  interval busy_for{};      ///< Unless zero, the handler threw retry_after.
  bool is_excused = false;  ///< It failed, and an adaptive_threads may be why.

  // The inbox writes these, under its lock.
  task_link task{};
  bool has_started = false;
  bool has_freed_thread = false;
  std::uint64_t start_round = 0;  ///< For start_guard.

  // Only the loop's thread uses these, wherever the message is.
  bool is_cancelled = false;
  std::uint64_t pauses_before = 0;  ///< For busy_pause.
};

/// A message goes from part to part by splicing, which allocates nothing. So once it is in a list,
/// no lack of memory can keep it from being finished. Only the loop's thread destroys one.
using message_list = std::list<held_message>;

[[nodiscard]] inline bool is_failure(verdict outcome) {
  return outcome == verdict::retry || outcome == verdict::dead_letter;
}

/// Whether on_failure is told of it.
[[nodiscard]] inline bool is_reported(const settlement& result) {
  return is_failure(result.outcome) || result.deferred;
}

/// Replaces any verdict with a plain give_back. It leaves the receipt, which others may be reading.
inline void annul(settlement& result) noexcept {
  result.outcome = verdict::give_back;
  result.delay = {};
  result.reason.clear();
  result.deferred = false;
}

[[nodiscard]] inline message_list::iterator find_loan(message_list& messages,
                                                      std::uint64_t receipt) noexcept {
  return std::ranges::find(messages, receipt,
                           [](const held_message& each) { return each.result.receipt; });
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

/// The same for one of them.
inline void give_back(message_list& unstarted, message_list::iterator one,
                      message_list& finished) noexcept {
  one->result.outcome = verdict::give_back;
  finished.splice(finished.end(), unstarted, one);
}

/// The same for the one with this receipt. False if `unstarted` has none.
inline bool give_back(message_list& unstarted, std::uint64_t receipt,
                      message_list& finished) noexcept {
  const auto found = find_loan(unstarted, receipt);
  if (found == unstarted.end()) {
    return false;
  }
  give_back(unstarted, found, finished);
  return true;
}

}  // namespace millrace::detail::consuming
