#pragma once

// How a task that has a place, or can get one at once, reaches the queue.

#include <millrace/detail/task_factory.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

/// The fast path: one compare-and-swap for a place and a ticket, and the task is built in its slot.
///
/// Here and below, once the task is queued the pool may be gone: running it may be the cue to
/// destroy the pool. If building it throws, it is counted as refused and its place is released.
capacity::result try_accept(pool_core& pool, task_factory factory, plain_options options);

/// Turns a reservation into a queued task. The caller must keep the pool alive. False, with nothing
/// counted, if the pool has shut down.
[[nodiscard]] bool commit_reservation(pool_core& pool, reservation place, task_factory factory,
                                      plain_options options);

}  // namespace millrace::detail
