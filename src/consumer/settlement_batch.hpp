#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <millrace/consumer.hpp>

#include "consumer/held_message.hpp"
#include "consumer/retry_policy.hpp"

namespace millrace::detail::consuming {

/// What one exchange tells the queue.
///
/// Invariant: a cancelled message is given back, however its handler ended, and counts as nothing
/// but cancelled.
class settlement_batch {
 public:
  /// Makes the verdicts of `finished` final.
  settlement_batch(message_list& finished, const retry_policy& policy, bool queue_defers) {
    settled_.reserve(finished.size());
    for (held_message& each : finished) {
      if (each.is_cancelled) {
        annul(each.result);
        ++cancelled_;
      } else {
        if (queue_defers) {
          policy.excuse(each);
        }
        policy.apply(each);
      }
      settled_.push_back(each.result);
    }
  }

  [[nodiscard]] std::span<const settlement> settlements() const noexcept { return settled_; }

  void count_into(consumer_stats& stats) const noexcept {
    for (const settlement& each : settled_) {
      switch (each.outcome) {
        case verdict::acknowledge:
          ++stats.done;
          break;
        case verdict::retry:
          ++stats.retried;
          break;
        case verdict::dead_letter:
          ++stats.dead;
          break;
        case verdict::give_back:
          ++(each.deferred ? stats.deferred : stats.given_back);
          break;
      }
    }
    stats.given_back -= cancelled_;
    stats.cancelled += cancelled_;
  }

 private:
  std::vector<settlement> settled_;
  std::size_t cancelled_ = 0;
};

}  // namespace millrace::detail::consuming
