#pragma once

#include <cstddef>

#include <millrace/interval.hpp>
#include <millrace/pool_options.hpp>

namespace millrace::detail {

/// The limits in force: complete, and valid together.
struct limits {
  /// Both throw std::invalid_argument, naming the field.
  static limits from(const pool_options& options);
  [[nodiscard]] limits changed_by(const pool_limits& change) const;

  [[nodiscard]] std::size_t places() const noexcept {
    return queue_capacity == unbounded ? unbounded : max_threads + queue_capacity;
  }

  std::size_t core_threads = 0;
  bool core_follows_max = true;
  std::size_t max_threads = 0;
  interval keep_alive;
  std::size_t queue_capacity = 0;
  std::size_t byte_budget = 0;
  rate_limit rate;  ///< Here and below, `starts` is unset for no limit, and never `unbounded`.
  key_limits per_key{.concurrency = 1, .places = unbounded};
};

}  // namespace millrace::detail
