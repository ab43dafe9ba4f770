#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <millrace/pool_options.hpp>

#include "port/port.hpp"

namespace millrace::detail {

/// A valid rate_limit, as lengths of time. It is rounded so as never to allow more.
struct start_rate {
  start_rate() noexcept = default;
  explicit start_rate(const rate_limit& limit) noexcept;

  /// False for no limit.
  explicit operator bool() const noexcept { return spacing.count() != 0; }
  friend bool operator==(const start_rate&, const start_rate&) = default;

  std::chrono::nanoseconds spacing{};    ///< The time that earns one start.
  std::chrono::nanoseconds tolerance{};  ///< How far a burst may run ahead of that.
};

/// The starts that have been made under a rate, which many limiters may share. It is a token bucket
/// kept as one time, so nothing has to refill it.
///
/// Invariant: if no start comes before opens_at, any span T has at most burst + T / spacing.
///
/// Thread safety: one thread at a time.
class rate_limiter {
 public:
  [[nodiscard]] port::time_point opens_at(start_rate rate) const noexcept {
    return full_at_ - rate.tolerance;
  }

  void count_start(start_rate rate, port::time_point now) noexcept {
    full_at_ = std::max(full_at_, now) + rate.spacing;
  }

  /// Whether it is as good as new.
  [[nodiscard]] bool is_full(port::time_point now) const noexcept { return full_at_ <= now; }

  /// The starts that may be made now. Requires a limit.
  [[nodiscard]] std::size_t available(start_rate rate, port::time_point now) const noexcept;

  /// The starts that were owed are still owed, up to the new burst, but at the new spacing.
  void change_rate(start_rate from, start_rate to, port::time_point now) noexcept;

 private:
  port::time_point full_at_;
};

}  // namespace millrace::detail
