#pragma once

// What post and try_post do, for the public handles that have them. Each may return with the pool
// gone, unless the caller keeps it alive: running the task may be the cue to destroy it.

#include <memory>
#include <stop_token>

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

[[noreturn, gnu::noinline]] void throw_forked(const pool_core& pool);

/// Every use of a pool goes through here: in a forked child even its lock may be held for ever.
inline pool_core& usable(const std::shared_ptr<pool_core>& pool) {
  if (pool->is_from_before_a_fork()) {
    throw_forked(*pool);
  }
  return *pool;
}

/// If `stop` ends its wait for a place, the task counts as cancelled.
void offer(pool_core& pool, task_factory factory, const task_options& options,
           const std::stop_token& stop);

/// With a limit of zero, the answer for no place is `timed_out`.
admission try_offer(pool_core& pool, task_factory factory, const task_options& options,
                    interval limit, const std::stop_token& stop);

/// The answer of a call that has no limit to speak of.
inline admission without_limit(admission verdict) noexcept {
  return verdict == admission::timed_out ? admission::full : verdict;
}

}  // namespace millrace::detail
