#pragma once

// How a task with a key or a delay enters the scheduler, starts, and leaves.

#include <memory>

#include <millrace/detail/task_factory.hpp>

#include "pool/key_places.hpp"
#include "pool/pool_core.hpp"

namespace millrace::detail {

/// The places for one task.
struct task_places {
  reservation pool{};
  key_place key{};  ///< May be empty, also for a task with a key, if keys have no limit on places.
};

/// The fast path for a task with a key or a delay. False, with nothing done, if it needs the other.
[[nodiscard]] bool try_accept_scheduled(pool_core& pool, task_factory factory,
                                        const task_options& options);

/// As commit_reservation. Once the task is accepted the pool may be gone.
[[nodiscard]] bool commit_scheduled(pool_core& pool, task_places places, task_factory factory,
                                    const task_options& options,
                                    std::shared_ptr<periodic_state> series = nullptr);

/// Gives the scheduler a task that has a state, its places and room. False, with nothing changed,
/// if its future was cancelled first. Requires the pool's lock.
[[nodiscard]] bool add_to_scheduler(pool_core& pool, scheduled_task& added,
                                    plain_options options) noexcept;

/// Tells the scheduler, and all who depend on it, of a start. Requires the pool's lock.
[[gnu::noinline]] void record_start(pool_core& pool, pool_lock& lock,
                                    scheduled_task& started) noexcept;

/// Who is to run the task that a key lets go when another ends.
enum class successor { any_worker, this_worker };

/// Removes a claimed task from the scheduler, and frees its key's place. True if the next run of a
/// periodic task has taken over its place in the pool.
[[nodiscard]] bool unschedule(pool_core& pool, scheduled_task& ended, successor next) noexcept;

}  // namespace millrace::detail
