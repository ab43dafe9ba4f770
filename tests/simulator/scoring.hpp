#pragma once

#include <cstddef>
#include <optional>

#include "simulator/workloads.hpp"
#include "simulator/world.hpp"

namespace millrace::test {

/// How adaptive pools did on a workload, once settled, against the best fixed size.
struct score {
  double successes = 0;               ///< As a share of the best size's.
  double threads = 0;                 ///< As a multiple of the best size.
  bool has_too_many_threads = false;  ///< Over 1.5 times the best size, and over 2 more.
  /// Task times from a fall in capacity until the size fits, and successes are 80% of the best.
  std::optional<double> recovery{};
  std::size_t deaths = 0;  ///< Over the whole run, apart from those that a fall itself causes.
};

struct fixed_size {
  std::size_t threads = 0;
  double successes = 0;
};

/// For the workload as it is in the end: the smallest that comes within 3% of the most successes.
[[nodiscard]] fixed_size best_fixed_size(const workload& load);

[[nodiscard]] world adaptive_world(const workload& load);
/// Makes the workload's change, and returns whether it has one.
bool change(const workload& load, service& model);
/// The mean time of a call in the end, with no queue.
[[nodiscard]] double task_time(const workload& load);

[[nodiscard]] score score_of(const workload& load);

}  // namespace millrace::test
