#pragma once

// Found before the real pool/timings.hpp in the build that shows what the timings cost.

#include <chrono>
#include <cstdint>

#include <millrace/pool_stats.hpp>

namespace millrace::detail {

struct timings {
  struct measurement {
    std::chrono::nanoseconds queue_wait;
    std::chrono::nanoseconds run_time;
    std::chrono::nanoseconds cpu_time;
    bool failed = false;
  };

  static std::uint32_t sample(std::uint32_t /*serial*/) noexcept { return 0; }
  static std::uint8_t rank_of(std::uint32_t /*serial*/) noexcept { return 0; }
  static std::uint32_t resample(std::uint32_t /*stands_for*/, std::uint8_t /*rank*/) noexcept {
    return 0;
  }
  static void record(const measurement& /*taken*/, std::uint32_t /*stands_for*/) noexcept {}
  static void report(pool_stats& /*into*/) noexcept {}
};

}  // namespace millrace::detail
