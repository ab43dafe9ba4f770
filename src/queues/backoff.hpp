#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include <millrace/interval.hpp>

namespace millrace::detail {

/// Delays that double, with jitter so that those who failed together don't come back together.
struct backoff {
  interval first{};
  interval longest{};  ///< Before jitter. It never shortens the first.

  /// The delay after this many failures in a row. `jitter`, from 0 to 1, adds up to a quarter.
  [[nodiscard]] interval after(unsigned failures, double jitter = random_jitter()) const {
    using nanoseconds = std::chrono::duration<double, std::nano>;
    const nanoseconds start = first.length();
    const nanoseconds limit = std::max<nanoseconds>(start, longest.length());
    // 63 doublings take a nanosecond past forever.
    const int doublings = static_cast<int>(std::clamp(failures, 1U, 64U)) - 1;
    return std::min(start * std::ldexp(1.0, doublings), limit) * (1 + jitter / 4);
  }

  [[nodiscard]] static double random_jitter() {
    thread_local std::minstd_rand random(std::random_device{}());
    return std::uniform_real_distribution()(random);
  }
};

}  // namespace millrace::detail
