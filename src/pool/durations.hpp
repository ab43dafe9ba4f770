#pragma once

#include <chrono>
#include <cstdint>

namespace millrace::detail {

/// Adds `more`, `times` over, and saturates: a sum over many threads can pass the 292 years that
/// nanoseconds hold.
inline void accumulate(std::chrono::nanoseconds& total, std::chrono::nanoseconds more,
                       std::uint64_t times = 1) noexcept {
  constexpr auto most = std::chrono::nanoseconds::max();
  const auto factor = static_cast<std::chrono::nanoseconds::rep>(times);
  if (factor > 0) {
    total = more <= (most - total) / factor ? total + (more * factor) : most;
  }
}

}  // namespace millrace::detail
