#include "pool/timings.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>

#include "pool/durations.hpp"

namespace millrace::detail {

using std::chrono::nanoseconds;

// A value's bucket is its top four bits, after the number of bits below them.
void histogram::add(nanoseconds value, std::uint32_t times) noexcept {
  const auto length = static_cast<std::uint64_t>(value.count());
  const auto shift = static_cast<unsigned>(std::bit_width(length >> (fine_bits + 1)));
  buckets_[(std::uint64_t{shift} << fine_bits) + (length >> shift)] += times;
  min_ = count_ == 0 ? value : std::min(min_, value);
  count_ += times;
  accumulate(total_, value * times);
  max_ = std::max(max_, value);
}

nanoseconds histogram::percentile(std::uint64_t percent) const noexcept {
  const std::uint64_t rank = ((count_ * percent) + 99) / 100;
  std::uint64_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank;) {
    seen += buckets_[++bucket];
  }
  const std::uint64_t shift = std::max<std::uint64_t>(bucket >> fine_bits, 1) - 1;
  const std::uint64_t lowest = (bucket - (shift << fine_bits)) << shift;
  const std::uint64_t middle = lowest + ((std::uint64_t{1} << shift) / 2);
  return std::clamp(nanoseconds(static_cast<nanoseconds::rep>(middle)), min_, max_);
}

time_summary histogram::summary() const noexcept {
  return {.total = total_,
          .min = min_,
          .p50 = percentile(50),
          .p90 = percentile(90),
          .p99 = percentile(99),
          .max = max_};
}

void timings::record(const measurement& taken, std::uint32_t stands_for) noexcept {
  constexpr nanoseconds always_timed = std::chrono::microseconds(200);
  constexpr nanoseconds work_between_samples = std::chrono::milliseconds(1);
  constexpr std::uint32_t widest_stride = 8192;

  const std::scoped_lock lock(mutex_);
  queue_wait_.add(taken.queue_wait, stands_for);
  run_time_.add(taken.run_time, stands_for);
  accumulate(cpu_time_, std::min(taken.cpu_time, taken.run_time) * stands_for);
  sampled_since_report_ = true;
  // A flood of quick failures must not leave the few long tasks among them untimed.
  if (taken.failed && taken.run_time < always_timed) {
    return;
  }
  const std::uint32_t run = std::min(short_in_a_row_.load(std::memory_order_relaxed) + 1, long_run);
  short_in_a_row_.store(taken.run_time < always_timed ? run : 0, std::memory_order_relaxed);

  // The stride narrows at once but widens by steps, so a mixed workload stays well sampled.
  const auto fitting = static_cast<std::uint32_t>(
      taken.run_time >= always_timed ? 1
                                     : work_between_samples / (taken.run_time + nanoseconds(1)));
  set_stride(std::clamp(std::bit_floor(fitting), 1U, std::min(4 * stands_for, widest_stride)));
}

// A store would take the cache line from every submitter even if it changed nothing.
void timings::set_stride(std::uint32_t stride) noexcept {
  if (cutoff_.load(std::memory_order_relaxed) != UINT32_MAX / stride) {
    cutoff_.store(UINT32_MAX / stride, std::memory_order_relaxed);
  }
}

void timings::report(pool_stats& into) noexcept {
  const std::scoped_lock lock(mutex_);
  into.queue_wait = queue_wait_.summary();
  into.run_time = run_time_.summary();
  into.cpu_time = cpu_time_;
  if (!std::exchange(sampled_since_report_, false) || into.running + into.queued == 0) {
    set_stride(1);
  }
}

}  // namespace millrace::detail
