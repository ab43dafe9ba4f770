#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <millrace/pool_stats.hpp>

#include "port/port.hpp"

namespace millrace::detail {

/// Counts durations in buckets, eight to each power of two.
class histogram {
 public:
  void add(std::chrono::nanoseconds value, std::uint32_t times) noexcept;
  [[nodiscard]] time_summary summary() const noexcept;

 private:
  [[nodiscard]] std::chrono::nanoseconds percentile(std::uint64_t percent) const noexcept;

  static constexpr unsigned fine_bits = 3;

  std::array<std::uint64_t, (64 - fine_bits) << fine_bits> buckets_{};
  std::uint64_t count_ = 0;
  std::chrono::nanoseconds total_{};
  std::chrono::nanoseconds min_{};
  std::chrono::nanoseconds max_{};
};

/// Chooses which tasks to time, and keeps their times.
///
/// Timing a task costs about a microsecond, so one task in `stride` is timed, with the stride set
/// to leave about a millisecond of work between samples.
///
/// Thread safety: safe.
class timings {
 public:
  /// How many tasks the one with this serial number stands for: 0 if it is not to be timed.
  [[nodiscard]] std::uint32_t sample(std::uint32_t serial) const noexcept {
    const std::uint32_t cutoff = cutoff_.load(std::memory_order_relaxed);
    return scatter(serial) <= cutoff ? 1U << std::countl_zero(cutoff) : 0;
  }

  struct measurement {
    std::chrono::nanoseconds queue_wait;
    std::chrono::nanoseconds run_time;
    std::chrono::nanoseconds cpu_time;
  };
  void record(const measurement& taken, std::uint32_t stands_for) noexcept;

  /// If the pool is idle, or samples have stopped coming, this also has the next tasks timed. So
  /// whoever watches soon sees a change from short tasks to long ones.
  void report(pool_stats& into) noexcept;

 private:
  // By the golden ratio, so that samples don't fall in step with a periodic workload.
  static std::uint32_t scatter(std::uint32_t serial) noexcept { return serial * 0x9E3779B9U; }
  void set_stride(std::uint32_t stride) noexcept;

  // UINT32_MAX over the stride, which is a power of two. Relaxed: any such value is unbiased.
  port::atomic<std::uint32_t> cutoff_{UINT32_MAX};

  alignas(port::isolation) port::mutex mutex_;  // Guards the rest.
  histogram queue_wait_;
  histogram run_time_;
  std::chrono::nanoseconds cpu_time_{};
  bool sampled_since_report_ = false;
};

}  // namespace millrace::detail
