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

  /// The widest stride, as a power of two, at which this serial number is a sample.
  [[nodiscard]] static std::uint8_t rank_of(std::uint32_t serial) noexcept {
    return static_cast<std::uint8_t>(std::countl_zero(scatter(serial)));
  }

  /// What a sample stands for as it starts. After a long run of short tasks it is chosen again at
  /// the present stride, or a queue that filled before the first measurement would all be timed.
  [[nodiscard]] std::uint32_t resample(std::uint32_t stands_for, std::uint8_t rank) const noexcept {
    const auto exponent =
        static_cast<unsigned>(std::countl_zero(cutoff_.load(std::memory_order_relaxed)));
    const std::uint32_t stride = 1U << exponent;
    if (stands_for == 0 || stride <= stands_for ||
        short_in_a_row_.load(std::memory_order_relaxed) < long_run) {
      return stands_for;
    }
    return rank >= exponent ? stride : 0;
  }

  struct measurement {
    std::chrono::nanoseconds queue_wait;
    std::chrono::nanoseconds run_time;
    std::chrono::nanoseconds cpu_time;
    bool failed = false;
  };
  void record(const measurement& taken, std::uint32_t stands_for) noexcept;

  /// If the pool is idle, or samples have stopped coming, this also has the next tasks timed. So
  /// whoever watches soon sees a change from short tasks to long ones.
  void report(pool_stats& into) noexcept;

 private:
  static constexpr std::uint32_t long_run = 256;

  // By the golden ratio, so that samples don't fall in step with a periodic workload.
  static std::uint32_t scatter(std::uint32_t serial) noexcept { return serial * 0x9E3779B9U; }
  void set_stride(std::uint32_t stride) noexcept;

  // UINT32_MAX over the stride, which is a power of two. Relaxed: any such value is unbiased.
  port::atomic<std::uint32_t> cutoff_{UINT32_MAX};

  alignas(port::isolation) port::mutex mutex_;  // Guards the rest.
  // Samples, up to long_run. Also read without the lock, and relaxed: either answer is unbiased.
  port::atomic<std::uint32_t> short_in_a_row_{0};
  histogram queue_wait_;
  histogram run_time_;
  std::chrono::nanoseconds cpu_time_{};
  bool sampled_since_report_ = false;
};

}  // namespace millrace::detail
