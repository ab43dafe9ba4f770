#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <millrace/diagnosis.hpp>
#include <millrace/pool_stats.hpp>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// A stretch of time through which a pool's max_threads stayed the same.
struct spell {
  std::size_t size = 0;  ///< 0 for the moment of a change.
  period load{};
};

/// All that a diagnosis rests on.
struct evidence {
  std::vector<spell> spells{};  ///< Oldest first.
  pool_stats latest{};
  std::size_t cpus = 1;
  /// How many CPUs the machine left idle, on average.
  std::optional<double> idle_cpus{};
  /// The time that tasks stand in line for a CPU, over the time that they have one.
  std::optional<double> cpu_contention{};
  /// The quickest of the first tasks to finish, in seconds; 0 if the pool's start was not seen.
  double quickest_at_start = 0;
};

/// A pure function.
[[nodiscard]] diagnosis diagnose(const evidence& seen);

}  // namespace millrace::adaptive
