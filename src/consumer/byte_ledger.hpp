#pragma once

#include <algorithm>
#include <cstddef>

#include <millrace/pool_options.hpp>

#include "consumer/held_message.hpp"
#include "queues/message_bytes.hpp"

namespace millrace::detail::consuming {

/// The bytes of the messages that the consumer holds, beside the pool's byte budget.
///
/// The pool's own count is not enough to bound them. It leaves out a message that waits for its
/// permit, one that has failed and is kept for on_failure, and what one weighs beyond the budget.
///
/// Invariant: the total is the sum of held_message::bytes over the messages added and not removed.
class byte_ledger {
 public:
  void set_budget(std::size_t budget) noexcept { budget_ = budget; }
  [[nodiscard]] std::size_t budget() const noexcept { return budget_; }
  [[nodiscard]] bool has_budget() const noexcept { return budget_ != unbounded; }

  /// Sets `held.bytes`, and counts them. Without a budget, they stay zero.
  void add(held_message& held) noexcept {
    if (has_budget()) {
      held.bytes = message_bytes(held.content);
      total_ += held.bytes;
    }
  }

  void remove(const held_message& held) noexcept { total_ -= held.bytes; }

  [[nodiscard]] std::size_t total() const noexcept { return total_; }
  [[nodiscard]] bool is_full() const noexcept { return total_ >= budget_; }

  /// The weight of its permit. A message heavier than the budget takes all of it, and so runs
  /// alone.
  [[nodiscard]] std::size_t weight_of(const held_message& held) const noexcept {
    return std::min(held.bytes, budget_);
  }

 private:
  std::size_t budget_ = unbounded;
  std::size_t total_ = 0;
};

}  // namespace millrace::detail::consuming
