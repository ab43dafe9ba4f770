#pragma once

// What post, submit and reserve do when the fast path has no place: the overflow policies. The
// caller of each keeps the pool alive.

#include <stop_token>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {

/// If `stop` ends its wait for a place, the task counts as cancelled.
void post_by_policy(pool_core& pool, task_factory factory, const task_options& options,
                    const std::stop_token& stop);

/// Waits if the policy does. Throws `rejected` rather than return without a place.
wait_result reserve_by_policy(pool_core& pool, const task_options& options);

}  // namespace millrace::detail
