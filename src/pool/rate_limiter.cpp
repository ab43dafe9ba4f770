#include "pool/rate_limiter.hpp"

#include <cstdint>

namespace millrace::detail {

start_rate::start_rate(const rate_limit& limit) noexcept {
  if (!limit.starts) {
    return;
  }
  const auto per = static_cast<std::uint64_t>(limit.per.length().count());
  const std::uint64_t each = ((per - 1) / *limit.starts) + 1;
  // With a spacing of up to a century as well, a time still can't overflow.
  constexpr std::uint64_t most_tolerance = std::chrono::nanoseconds(std::chrono::years(50)).count();
  spacing = std::chrono::nanoseconds(each);
  tolerance = std::chrono::nanoseconds(
      each * std::min<std::uint64_t>(limit.burst - 1, most_tolerance / each));
}

std::size_t rate_limiter::available(start_rate rate, port::time_point now) const noexcept {
  const auto open_for = std::min(now - opens_at(rate), rate.tolerance);
  return open_for.count() < 0 ? 0 : static_cast<std::size_t>(open_for / rate.spacing) + 1;
}

void rate_limiter::change_rate(start_rate from, start_rate to, port::time_point now) noexcept {
  if (from == to) {
    return;
  }
  if (!to || is_full(now)) {
    full_at_ = {};
    return;
  }
  using length = std::chrono::duration<double, std::nano>;
  const length owed = to.spacing * (length(full_at_ - now) / from.spacing);
  full_at_ = now + std::chrono::ceil<std::chrono::nanoseconds>(
                       std::min<length>(owed, to.tolerance + to.spacing));
}

}  // namespace millrace::detail
