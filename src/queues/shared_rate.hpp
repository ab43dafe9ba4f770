#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include <millrace/pool_options.hpp>

#include "pool/rate_limiter.hpp"

namespace millrace::detail {

/// How long after its delivery::start_at a message may still start.
inline constexpr std::chrono::milliseconds start_window{20};

/// Hands out the times at which messages start under a rate that workers share.
///
/// A start comes a commit and a wake-up after its claim, so spacing the claims would neither keep
/// the rate nor reach it. Instead a claim books a time a little ahead. The times are spaced wider
/// than the rate, by enough that lateness within start_window can't put too many in a second.
///
/// All times are relative to the present, so the queue may keep `debt` by any clock.
class shared_rate {
 public:
  using duration = std::chrono::nanoseconds;

  /// How far ahead it books. It spans a worker's poll, so that no time goes unused.
  static constexpr std::chrono::milliseconds horizon{100};

  /// Requires a limit. `debt` is what is left of the last one's, and `lead` is how long the caller
  /// needs before it can start anything.
  shared_rate(const rate_limit& limit, duration debt, duration lead = {}) noexcept
      : rate_(limit), lead_(std::min<duration>(lead, longest_lead)) {
    constexpr auto windows_in_a_second = std::chrono::seconds(1) / start_window;
    rate_.spacing += std::min<duration>(rate_.spacing / windows_in_a_second, start_window);
    // More than this was run up under another rate, or before a clock was set back.
    const duration most = rate_.tolerance + rate_.spacing + horizon + 2 * longest_lead;
    debt_ = debt > most ? duration::zero() : std::max(debt, duration::zero());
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

 private:
  static constexpr std::chrono::milliseconds longest_lead{250};

  start_rate rate_;
  duration lead_;
  duration debt_{};
};

}  // namespace millrace::detail
