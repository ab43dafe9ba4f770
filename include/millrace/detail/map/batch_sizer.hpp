#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace millrace::detail {

/// What it took to read some elements and call the function on them.
struct batch_cost {
  std::size_t elements = 0;
  std::chrono::nanoseconds time{};
  std::size_t bytes = 0;  ///< Held until they are consumed.
};

/// Decides how many elements go into one task, from what the last ones cost.
class batch_sizer {
 public:
  /// Long enough to hide the cost of a task, and of waking the reader.
  static constexpr std::chrono::microseconds batch_time{200};
  static constexpr std::size_t batch_bytes = std::size_t{256} * 1024;
  /// An element that takes this long gains little from a batch.
  static constexpr std::chrono::microseconds slow_element{25};
  /// A few cheap elements say little about the rest, and a short input has nothing to gain.
  static constexpr std::uint64_t warm_up = 32;

  static bool is_cheap(const batch_cost& cost) noexcept {
    return cost.time < slow_element * static_cast<std::int64_t>(cost.elements);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint64_t cheap_in_a_row() const noexcept { return cheap_in_a_row_; }

  /// The size falls at once, but rises by steps.
  void record(const batch_cost& cost) noexcept {
    cheap_in_a_row_ = is_cheap(cost) ? cheap_in_a_row_ + cost.elements : 0;
    if (cheap_in_a_row_ < warm_up) {
      size_ = 1;
      return;
    }
    const std::uint64_t count = cost.elements;
    const std::uint64_t by_time = count * ticks(batch_time) / (ticks(cost.time) + 1);
    const std::uint64_t by_bytes = cost.bytes == 0 ? most : count * batch_bytes / cost.bytes;
    // A short batch, such as the end of one that was cut up, is no reason to shrink.
    const std::uint64_t by_growth = std::max<std::uint64_t>(size_, growth * count);
    size_ = static_cast<std::size_t>(
        std::clamp<std::uint64_t>(std::min({by_time, by_bytes, by_growth}), 1, most));
  }

 private:
  static constexpr std::uint64_t growth = 8;
  static constexpr std::uint64_t most = std::uint64_t{1} << 20;

  static std::uint64_t ticks(std::chrono::nanoseconds time) noexcept {
    return static_cast<std::uint64_t>(time.count());
  }

  std::size_t size_ = 1;
  std::uint64_t cheap_in_a_row_ = 0;
};

}  // namespace millrace::detail
