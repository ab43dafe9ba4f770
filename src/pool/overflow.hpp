#pragma once

// What post, submit and reserve do when the fast path has no place: the overflow policies. The
// caller of each keeps the pool alive.

#include <cstddef>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

void post_by_policy(pool_core& pool, task_factory factory, task_options options);

/// Waits if the policy does. Throws `rejected` rather than return without a place.
grant reserve_by_policy(pool_core& pool, std::size_t weight);

}  // namespace millrace::detail
