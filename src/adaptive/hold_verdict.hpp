#pragma once

#include <optional>

#include <millrace/diagnosis.hpp>
#include <millrace/pool_stats.hpp>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// The key, rate or time that limited a pool through `load`, if one did. `latest` has the limits
/// that were in force.
[[nodiscard]] std::optional<diagnosis> ask_holds(const period& load, const pool_stats& latest);

/// The most threads that a pool's keys and rates could keep busy.
struct ceiling {
  double threads = 0;
  diagnosis once_reached{};  ///< The verdict on a pool that has that many.
};

/// Empty if neither keys nor rates set one.
[[nodiscard]] std::optional<ceiling> thread_ceiling(const period& load, const pool_stats& latest);

}  // namespace millrace::adaptive
