#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "queues/broker/message.hpp"

namespace millrace::detail {

/// Lets one message of a key be on loan at a time, in the order of their arrival.
///
/// A broker with groups mostly sees to that itself. But it may forget who has a group, and after a
/// lost connection it lends again what is still running. So the turns outlast a session. A message
/// whose group has no name that we can see takes turns only with itself.
///
/// Thread safety: one thread at a time.
class key_order {
 public:
  void add_last(held_message arrived) { waiting_.push_back(std::move(arrived)); }
  void add_first(held_message given_back) { waiting_.push_front(std::move(given_back)); }

  /// Removes the first message whose turn it is.
  [[nodiscard]] std::optional<held_message> take_next();
  [[nodiscard]] std::vector<held_message> take_all();
  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] bool has_turns() const { return !turns_.empty(); }

  /// Whether a loan has the turn that this message would need.
  [[nodiscard]] bool must_wait(const received_message& any) const;

  // A second call of either with the same receipt changes nothing.
  void begin_turn(std::uint64_t receipt, const received_message& lent);
  void end_turn(std::uint64_t receipt);

 private:
  std::deque<held_message> waiting_;
  std::unordered_map<std::uint64_t, std::string> turns_;  // By receipt.
  std::unordered_multiset<std::string> taken_;            // The values of turns_.
};

}  // namespace millrace::detail
