#pragma once

// What becomes of accepted tasks that a shutdown does not wait for. The caller of each keeps the
// pool alive.

#include <vector>

#include <millrace/task.hpp>

namespace millrace::detail {

class pool_core;

void discard_not_due(pool_core& pool) noexcept;

/// Takes every unstarted task from a pool that has stopped accepting them. If it throws, they are
/// all still there.
std::vector<task> hand_back_unstarted(pool_core& pool);

}  // namespace millrace::detail
