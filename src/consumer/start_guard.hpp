#pragma once

#include <algorithm>
#include <cstdint>

#include "consumer/held_message.hpp"
#include "queues/shared_rate.hpp"

namespace millrace::detail::consuming {

/// Decides whether a message may still use its turn under a shared rate. Late starts could bunch up
/// and exceed the rate, but a worker that is always late must not go without starting anything.
///
/// A round is the messages that were dispatched between two misses, so one stall counts once,
/// however many messages it makes late.
///
/// Invariant: the tolerance is start_window, unless several rounds in a row have missed since the
/// last punctual start.
class start_guard {
 public:
  /// The round of a message that is dispatched now.
  [[nodiscard]] std::uint64_t round() const noexcept { return round_; }

  /// The queue may allow it to be late by `within`, where that is longer than the tolerance.
  [[nodiscard]] bool admits(clock::time_point start_at, std::uint64_t its_round,
                            clock::time_point now, interval within = {}) noexcept {
    if (now < start_at) {
      return false;
    }
    const clock::duration late = now - std::max(start_at, clock::time_point{});
    if (late <= std::max<clock::duration>(tolerance_, within.length())) {
      tolerance_ = late <= start_window ? start_window : tolerance_;
      missed_rounds_ = 0;
      return true;
    }
    if (its_round == round_) {
      ++round_;
      tolerance_ *= ++missed_rounds_ >= rounds_before_widening ? 2 : 1;
    }
    return false;
  }

 private:
  static constexpr unsigned rounds_before_widening = 3;

  clock::duration tolerance_ = start_window;
  std::uint64_t round_ = 0;
  unsigned missed_rounds_ = 0;
};

}  // namespace millrace::detail::consuming
