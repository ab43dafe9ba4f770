#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace millrace::detail {

/// How far a stream may run ahead of its reader: four batches for each thread, or the number of
/// elements that the user chose.
struct stream_window {
  std::size_t chosen = 0;  ///< 0 for the default.
  std::size_t threads = 1;
  bool has_rate = false;

  /// Enough to keep every thread busy.
  [[nodiscard]] std::size_t usual_batches() const noexcept { return 4 * threads; }

  [[nodiscard]] std::size_t most_batches() const noexcept {
    return chosen != 0 ? chosen : usual_batches();
  }

  [[nodiscard]] std::uint64_t most_elements(std::size_t batch_size) const noexcept {
    return chosen != 0 ? chosen : std::uint64_t{usual_batches()} * batch_size;
  }

  /// The size nearest to `wanted` that leaves a chosen window work for every thread. A rate counts
  /// tasks, and each element is to count.
  [[nodiscard]] std::size_t fit(std::size_t wanted) const noexcept {
    const std::size_t size = chosen != 0 ? std::min(wanted, chosen / usual_batches()) : wanted;
    return has_rate ? 1 : std::max<std::size_t>(size, 1);
  }
};

}  // namespace millrace::detail
