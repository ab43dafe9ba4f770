#pragma once

#include "pool/pool_core.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {

/// Gets places by dropping the tasks that have waited longest: those of the new task's key while
/// that is full, and then any. It answers `full` when there is none left to drop. A task that is
/// not due has not begun to wait. The caller keeps the pool alive.
wait_result reserve_by_evicting(pool_core& pool, const task_options& options);

}  // namespace millrace::detail
