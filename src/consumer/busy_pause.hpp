#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <millrace/pool_options.hpp>

#include "consumer/held_message.hpp"

namespace millrace::detail::consuming {

/// How the worker as a whole backs off from a busy downstream. It takes nothing for a pause, then
/// one message, and then one more at a time for each that is not turned away. If that widening
/// is itself what meets a busy answer, the next one rests at the width that was accepted, so that a
/// downstream with a fixed capacity is kept full for most of the time.
///
/// Invariant: only a message that was taken since the latest pause began can start another or widen
/// the intake. So a batch of busy answers counts once, and an old long job does not block a probe.
class busy_pause {
 public:
  static constexpr std::chrono::milliseconds shortest{10};
  /// So that a worker notices a recovery, whatever delay was asked for.
  static constexpr std::chrono::minutes longest{1};

  void record_taken(held_message& taken) noexcept {
    taken.pauses_before = pauses_;
    ++recent_;
  }

  /// For a message that has finished with no busy answer.
  void record_other(const held_message& finished) noexcept {
    if (finished.pauses_before != pauses_) {
      if (!finished.has_started) {
        record_not_accepted(finished);
      }
      return;
    }
    --recent_;
    if (width_ != unbounded && finished.has_started &&
        finished.result.outcome != verdict::give_back) {
      const bool rests = width_ == accepted_ && ++rested_ < rounds_of_rest * accepted_;
      width_ += rests ? 0 : 1;
      next_length_ = shortest;
    }
  }

  /// Unless `queue_defers`, the message is ready again at once, so the pause is its whole delay.
  void record_busy(const held_message& finished, bool queue_defers,
                   clock::time_point now) noexcept {
    if (!queue_defers) {
      ends_ = std::max(ends_, finished.busy_for.after(now));
    }
    if (finished.pauses_before != pauses_) {
      record_not_accepted(finished);
      return;
    }
    if (width_ > 1 && width_ / 2 <= recent_) {
      accepted_ = recent_ - 1;
      measured_in_ = pauses_;
    }
    rested_ = 0;
    const clock::duration length = std::min(next_length_, finished.busy_for.length());
    ends_ = std::max(ends_, now + length);
    next_length_ = std::min<clock::duration>(2 * length, longest);
    ++pauses_;
    recent_ = 0;
    width_ = 1;
  }

  /// How many more messages may be taken.
  [[nodiscard]] std::size_t room(clock::time_point now) const noexcept {
    if (width_ == unbounded) {
      return unbounded;
    }
    return now < ends_ ? 0 : width_ - std::min(width_, recent_);
  }

  /// When the latest pause ends or ended.
  [[nodiscard]] clock::time_point ends() const noexcept { return ends_; }

 private:
  static constexpr std::size_t rounds_of_rest = 16;

  void record_not_accepted(const held_message& finished) noexcept {
    accepted_ -= finished.pauses_before == measured_in_ && accepted_ > 0 ? 1U : 0U;
  }

  std::uint64_t pauses_ = 0;
  std::size_t recent_ = 0;         // Unfinished messages that were taken since the latest began.
  std::size_t width_ = unbounded;  // The most of those that there may be.
  clock::duration next_length_ = shortest;
  clock::time_point ends_;

  // Of the messages that were out when widening last met a busy answer, those that ran and got
  // none.
  std::size_t accepted_ = 0;
  std::uint64_t measured_in_ = 0;  // Their pauses_before.
  std::size_t rested_ = 0;         // Messages finished at that width since the latest pause.
};

}  // namespace millrace::detail::consuming
