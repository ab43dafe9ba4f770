#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include "consumer/held_message.hpp"
#include "pool/feeding.hpp"

namespace millrace::detail::consuming {

/// Keeps a consumer from holding messages that its pool's rate won't let it start soon.
///
/// It reads the pool's own limiter, so it sees what other work has used. It leaves out other work
/// that is still queued: a consumer that waited for that to clear might never get a turn.
class rate_pacer {
 public:
  /// How far ahead it fetches. It spans a poll of the loop, so that no start goes unused.
  static constexpr std::chrono::milliseconds horizon{100};

  /// Takes on the pool's present state. True if the rate has changed.
  bool follow(const rate_state& pool) noexcept {
    const bool has_changed = pool.rate != pool_.rate;
    pool_ = pool;
    if (has_changed) {
      window_ =
          pool.rate ? static_cast<std::size_t>(2 * horizon / pool.rate.spacing) + 1 : unbounded;
    }
    return has_changed;
  }

  /// How many tasks the pool may start from `now` until `span` has passed.
  [[nodiscard]] std::size_t starts_within(clock::duration span,
                                          clock::time_point now) const noexcept {
    if (!pool_.rate) {
      return unbounded;
    }
    const clock::time_point first = std::max(next_start(), now - pool_.rate.tolerance);
    const clock::duration open_for = now + span - first;
    return open_for.count() < 0 ? 0 : static_cast<std::size_t>(open_for / pool_.rate.spacing) + 1;
  }

  [[nodiscard]] clock::time_point next_start() const noexcept {
    return pool_.starts.opens_at(pool_.rate);
  }

  /// The most that the subscription may hold while the consumer holds `held`, since a broker fills
  /// its window unasked. That is costly to change, so under one rate this only grows, by doubling.
  [[nodiscard]] std::size_t window(std::size_t held) noexcept {
    window_ = held < window_ ? window_ : 2 * held;
    return window_;
  }

 private:
  rate_state pool_;
  std::size_t window_ = unbounded;
};

}  // namespace millrace::detail::consuming
