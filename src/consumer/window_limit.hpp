#pragma once

#include <algorithm>
#include <cstddef>

#include <millrace/pool_options.hpp>
#include <millrace/pool_stats.hpp>

namespace millrace::detail::consuming {

/// The most messages that the subscription may hold. It is the pool's places, or fewer under a byte
/// budget: a broker fills the window unasked, and what it has sent is in memory too.
///
/// Brokers count messages, not bytes, so this learns how many make up a budget. It leaves a factor
/// of two to spare, because a broker's window is costly to change.
///
/// Invariant: it is from 1 to the pool's places, and it never keeps out a message for which the
/// pool has both a place and bytes.
class window_limit {
 public:
  explicit window_limit(const pool_stats& pool) noexcept
      : places_(pool.places), budget_(pool.byte_budget) {}

  /// Takes on the pool's limits, while the consumer holds `held` messages.
  void follow(const pool_stats& pool, std::size_t held) noexcept {
    places_ = pool.places;
    budget_ = pool.byte_budget;
    if (budget_ != unbounded) {
      under_budget_ = std::max(under_budget_, held + 1);
    }
  }

  /// A message of this size has come, and the consumer now holds `held`.
  void record(std::size_t bytes, std::size_t held) noexcept {
    if (budget_ == unbounded) {
      return;
    }
    ++sample_.messages;
    sample_.bytes += bytes;
    if (sample_.bytes >= budget_) {
      under_budget_ = std::min(under_budget_, held + 2 * sample_.messages);
      sample_ = {};
    } else if (sample_.messages >= under_budget_) {
      under_budget_ = 2 * sample_.messages;
    }
    under_budget_ = std::max(under_budget_, held + 1);
  }

  [[nodiscard]] std::size_t value() const noexcept {
    return budget_ == unbounded ? places_ : std::min(places_, under_budget_);
  }

 private:
  /// The latest messages, which together weigh less than the budget.
  struct sample {
    std::size_t messages = 0;
    std::size_t bytes = 0;
  };

  std::size_t places_;
  std::size_t budget_;
  std::size_t under_budget_ = 1;
  sample sample_;
};

}  // namespace millrace::detail::consuming
