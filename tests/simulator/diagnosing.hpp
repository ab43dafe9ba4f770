#pragma once

#include <optional>

#include <millrace/diagnosis.hpp>

#include "simulator/workloads.hpp"

namespace millrace::test {

/// How a pool is run while it is watched.
enum class setup {
  too_few,   ///< At a fixed size, of which twice as many would do far more.
  too_many,  ///< At a fixed size, well past the best.
  starved,   ///< With a third of the work that it could do.
  resized,   ///< At one size and then at twice that, both too few or both too many.
  adaptive,
};

inline constexpr setup setups[] = {setup::too_few, setup::too_many, setup::starved, setup::resized,
                                   setup::adaptive};

struct hearing {
  bottleneck truth = bottleneck::unknown;
  diagnosis found{};

  [[nodiscard]] bool is_unknown() const { return found.limit == bottleneck::unknown; }
  [[nodiscard]] bool is_wrong() const { return !is_unknown() && found.limit != truth; }
};

/// Empty if the workload can't be set up so, or has no one true limit. In a third of the runs the
/// first tasks are smaller than the rest.
[[nodiscard]] std::optional<hearing> diagnose(const workload& load, setup how);

}  // namespace millrace::test
