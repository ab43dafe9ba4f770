#pragma once

#include <chrono>
#include <cstddef>

#include <millrace/queue.hpp>

#include "consumer/held_message.hpp"
#include "pool/feedback.hpp"

namespace millrace::detail::consuming {

/// Tells a pool's monitors whether its queue has messages for it, and if not, why. While there is
/// no monitor it asks the queue nothing.
///
/// Thread safety: one thread.
class supply_meter {
 public:
  struct exchange {
    clock::time_point began{};
    bool asked_for_some = false;
    bool was_filled = false;        ///< As far as it shows, the queue has more.
    bool has_spare = false;         ///< The consumer holds more than its threads can start.
    clock::time_point last_turn{};  ///< The latest start_at among what came.
  };

  explicit supply_meter(feedback& monitors) : monitors_(monitors) {}

  /// For an exchange that has just ended.
  void record(const exchange& made, subscription& loans) {
    if (!monitors_.is_watched()) {
      last_ended_ = {};
      return;
    }
    const clock::time_point now = clock::now();
    if (last_ended_ != clock::time_point()) {
      supply_sums spent;
      spent.time_of(state_) = seconds(now - last_ended_);
      spent.wait_for_queue = seconds(now - (is_in_transit_ ? last_ended_ : made.began));
      monitors_.record_supply(spent);
    }
    last_ended_ = now;
    if (made.asked_for_some) {
      state_ = state_after(made, loans, now);
    }
    is_in_transit_ = made.asked_for_some && !made.was_filled && state_ == shortage::none;
  }

 private:
  static constexpr std::chrono::milliseconds between_questions{20};

  static double seconds(std::chrono::duration<double> time) { return time.count(); }

  shortage state_after(const exchange& made, subscription& loans, clock::time_point now) {
    const bool has_turn_to_keep = made.last_turn > now + std::chrono::milliseconds(2);
    if (made.has_spare && !has_turn_to_keep) {
      return shortage::none;
    }
    if (now >= next_question_ || (answer_ == shortage::none && !made.was_filled)) {
      next_question_ = now + between_questions;
      answer_ = loans.why_short();
    }
    // A queue that does not know the question says empty whatever it has.
    const shortage why = made.was_filled && answer_ == shortage::empty ? shortage::none : answer_;
    return why == shortage::none && has_turn_to_keep ? shortage::rate : why;
  }

  feedback& monitors_;
  clock::time_point last_ended_;
  shortage state_ = shortage::unknown;
  bool is_in_transit_ = false;  // The queue has messages, and has yet to hand them over.
  shortage answer_ = shortage::unknown;
  clock::time_point next_question_;
};

}  // namespace millrace::detail::consuming
