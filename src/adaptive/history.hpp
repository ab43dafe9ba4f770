#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "adaptive/period.hpp"
#include "adaptive/sampler.hpp"

namespace millrace::adaptive {

/// A stretch of time through which a pool's max_threads stayed the same.
struct spell {
  std::size_t size = 0;  ///< 0 for the moment of a change.
  period load{};
};

/// The latest window of a pool's life, in a bounded number of spells.
class history {
 public:
  using idle_clock = std::function<std::optional<double>()>;

  /// `idle_cpu_time` is a running total for the machine, in seconds.
  history(const reading& first, std::chrono::nanoseconds window, idle_clock idle_cpu_time)
      : sampler_(first), window_(window), idle_cpu_time_(std::move(idle_cpu_time)) {}

  void add(const reading& now);

  [[nodiscard]] const pool_stats& latest() const { return sampler_.latest(); }
  /// Oldest first.
  [[nodiscard]] std::vector<spell> spells() const;
  /// How many CPUs the machine left idle, on average. Requires a call of add.
  [[nodiscard]] std::optional<double> idle_cpus() const;

 private:
  struct entry {
    spell what;
    // Both as of the entry's first reading.
    std::chrono::nanoseconds began;
    std::optional<double> idle_cpu_time;
  };

  [[nodiscard]] bool needs_new_entry(std::size_t size) const;
  void join_the_briefest();

  sampler sampler_;
  std::chrono::nanoseconds window_;
  idle_clock idle_cpu_time_;
  std::deque<entry> entries_;
};

}  // namespace millrace::adaptive
