#pragma once

#include <millrace/consumer.hpp>

#include "consumer/held_message.hpp"
#include "queues/backoff.hpp"

namespace millrace::detail::consuming {

/// Decides whether a message that failed is tried again, and when.
///
/// Invariant: no retry follows a message's last attempt.
class retry_policy {
 public:
  explicit retry_policy(const consumer_options& options)
      : max_attempts_(options.max_attempts), backoff_{options.backoff, options.max_backoff} {}

  [[nodiscard]] bool is_last_attempt(const message& content) const {
    return content.attempt >= max_attempts_;
  }

  /// Gives a retry its delay, or makes it a dead letter. Other verdicts stand.
  void apply(held_message& finished) const {
    if (finished.result.outcome != verdict::retry) {
      return;
    }
    if (is_last_attempt(finished.content)) {
      finished.result.outcome = verdict::dead_letter;
    } else {
      finished.result.delay = backoff_.after(finished.content.attempt);
    }
  }

 private:
  unsigned max_attempts_;
  backoff backoff_;
};

}  // namespace millrace::detail::consuming
