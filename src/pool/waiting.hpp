#pragma once

// How a submitter gets a reservation: at once, by spinning, or through the wait queue. The caller
// of each keeps the pool alive, since its destructor may be what ends a wait.

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>

#include <millrace/permit.hpp>

#include "pool/pool_core.hpp"

namespace millrace::detail {

struct handoff_ender {
  void operator()(pool_core* pool) const noexcept;
};

/// Holds up the wait queue until a thread that it woke has used its place.
using handoff_guard = std::unique_ptr<pool_core, handoff_ender>;

struct wait_result : grant {
  handoff_guard handoff{};  ///< Set if the place came through the wait queue.
};

/// Never waits. It overtakes those who do, unless the first of them is starving.
grant reserve_now(pool_core& pool, std::size_t weight);

/// The pool's own thread, which might be waiting for its own place, gets `full` rather than wait
/// for ever. Requires a call_scope.
wait_result wait_for_place(pool_core& pool, std::size_t weight, interval limit,
                           const std::stop_token& stop);

/// thread_pool::async_reserve.
void async_reserve(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                   const std::stop_token& stop, task_options options);

/// A permit is a reservation that keeps its pool alive.
struct permit_access {
  static permit make(std::shared_ptr<pool_core> pool, grant given, task_options options) noexcept {
    if (!given.place) {
      pool.reset();
    }
    given.place.detach();
    return {std::move(pool), options, given.verdict};
  }
};

}  // namespace millrace::detail
