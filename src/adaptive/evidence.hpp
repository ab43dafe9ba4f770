#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <millrace/pool_stats.hpp>

#include "adaptive/history.hpp"
#include "pool/size_finding.hpp"

namespace millrace::adaptive {

/// All that a diagnosis rests on.
struct evidence {
  std::vector<spell> spells{};  ///< Oldest first.
  pool_stats latest{};
  std::size_t cpus = 1;
  /// How many CPUs the machine left idle, on average.
  std::optional<double> idle_cpus{};
  /// The time that tasks stand in line for a CPU, over the time that they have one.
  std::optional<double> cpu_contention{};
  /// The seconds that the pool's first successes took, in the order of their ends. Empty unless its
  /// start was seen, at the size that it has now.
  std::vector<double> first_times{};
  /// Set if the pool has an adaptive_threads.
  std::optional<detail::size_finding> search{};
};

}  // namespace millrace::adaptive
