#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include <millrace/pool_options.hpp>

#include "pool/rate_limiter.hpp"

namespace millrace::detail {

/// How long after its delivery::start_at any message may still start.
inline constexpr std::chrono::milliseconds start_window{20};

/// Hands out the times at which messages start under a rate that workers share.
///
/// A start comes a commit and a wake-up after its claim, so spacing the claims would neither keep
/// the rate nor reach it. Instead a claim books a time a little ahead. The times are spaced 2%
/// wider than the rate, so that lateness within `window` can't put too many in a second or more.
///
/// All times are relative to the present, so the queue may keep `debt` by any clock.
class shared_rate {
 public:
  using duration = std::chrono::nanoseconds;

  /// How far ahead it books. It spans a worker's poll, so that no time goes unused.
  static constexpr std::chrono::milliseconds horizon{100};
  static constexpr std::chrono::milliseconds longest_lead{250};

  /// Requires a limit. `debt` is what is left of the last one's, and `lead` is how long the caller
  /// needs before it can start anything.
  shared_rate(const rate_limit& limit, duration debt, duration lead = {}) noexcept
      : rate_(widened(limit)), lead_(std::min<duration>(lead, longest_lead)) {
    // More than this was run up under another rate, or before a clock was set back.
    const duration most = rate_.tolerance + rate_.spacing + horizon + 2 * longest_lead;
    debt_ = debt > most ? duration::zero() : std::max(debt, duration::zero());
  }

  /// The debt after a change of rate: the starts that were owed are still owed, up to the new
  /// burst.
  [[nodiscard]] static duration converted(duration debt, const rate_limit& from,
                                          const rate_limit& to) noexcept {
    if (!from.starts || !to.starts) {
      return {};
    }
    const shared_rate before(from, debt);
    const start_rate after = widened(to);
    if (after == before.rate_) {
      return before.debt_;
    }
    using length = std::chrono::duration<double, std::nano>;
    return std::chrono::ceil<duration>(
        std::min<length>(after.spacing * (length(before.debt_) / before.rate_.spacing),
                         after.tolerance + after.spacing));
  }

  /// How late a start may be. Under a slow rate, one that is missed costs a long wait.
  [[nodiscard]] duration window() const noexcept { return window_for(rate_.spacing); }

  [[nodiscard]] static duration window_for(duration spacing) noexcept {
    return std::max<duration>(start_window, spacing / (margin + 1));
  }

  /// When the next message could start, unless that is too far off to book.
  [[nodiscard]] std::optional<duration> next() const noexcept {
    const duration wait = std::max(lead_, debt_ - rate_.tolerance);
    return wait <= lead_ + horizon ? std::optional(wait) : std::nullopt;
  }

  /// Takes the time that next gave.
  void book(duration wait) noexcept { debt_ = std::max(debt_, wait) + rate_.spacing; }

  /// How long until the starts that are booked have been earned.
  [[nodiscard]] duration debt() const noexcept { return debt_; }

  /// The spacing and the tolerance by which it books. Requires a limit.
  [[nodiscard]] static start_rate widened(const rate_limit& limit) noexcept {
    start_rate rate(limit);
    const auto ahead = rate.tolerance / rate.spacing;
    rate.spacing += rate.spacing / margin;
    rate.tolerance = ahead * rate.spacing;
    return rate;
  }

 private:
  static constexpr auto margin = std::chrono::seconds(1) / start_window;

  start_rate rate_;
  duration lead_;
  duration debt_{};
};

}  // namespace millrace::detail
