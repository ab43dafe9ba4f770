#pragma once

#include <algorithm>
#include <string>

#include <millrace/consumer.hpp>

#include "consumer/deferral.hpp"
#include "consumer/held_message.hpp"
#include "queues/backoff.hpp"

namespace millrace::detail::consuming {

/// Decides whether a message that failed is tried again, and when.
///
/// Invariant: no retry follows a message's last attempt, and no deferral follows its last.
class retry_policy {
 public:
  /// A bad message fails at any size of pool, so it must run out of excuses.
  static constexpr unsigned most_excuses = 4;

  explicit retry_policy(const consumer_options& options)
      : max_attempts_(options.max_attempts),
        max_deferrals_(options.max_deferrals),
        backoff_{options.backoff, options.max_backoff} {}

  [[nodiscard]] bool is_last_attempt(const message& content) const {
    return content.attempt >= max_attempts_;
  }

  /// Makes a deferral of a last attempt that the search for the pool's size may have spoilt. Only
  /// for a queue that counts deferrals.
  void excuse(held_message& finished) const {
    settlement& result = finished.result;
    if (finished.is_excused && result.outcome == verdict::retry &&
        is_last_attempt(finished.content) &&
        finished.deferrals < std::min(most_excuses, max_deferrals_)) {
      result.reason.insert(0, "it failed while the pool may have been too large: ");
      result.outcome = verdict::give_back;
      result.deferred = true;
      result.delay = deferral_of(backoff_.after(1).length());
    }
  }

  /// Makes a failure of a deferral too many. Gives a retry its delay, or makes it a dead letter.
  /// Other verdicts stand.
  void apply(held_message& finished) const {
    settlement& result = finished.result;
    if (result.deferred && finished.deferrals >= max_deferrals_) {
      result.deferred = false;
      result.outcome = verdict::retry;
      result.reason.insert(
          0, "still busy at the limit of " + std::to_string(max_deferrals_) + " deferrals: ");
    }
    if (result.outcome != verdict::retry) {
      return;
    }
    if (is_last_attempt(finished.content)) {
      result.outcome = verdict::dead_letter;
      result.delay = {};
    } else {
      result.delay =
          std::max(result.delay.length(), backoff_.after(finished.content.attempt).length());
    }
  }

 private:
  unsigned max_attempts_;
  unsigned max_deferrals_;
  backoff backoff_;
};

}  // namespace millrace::detail::consuming
