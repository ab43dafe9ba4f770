#pragma once

// How a submitter gets a reservation: at once, by spinning, or through the wait queue. The caller
// of each keeps the pool alive, since its destructor may be what ends a wait.

#include <cstddef>
#include <memory>
#include <stop_token>

#include <millrace/permit.hpp>

#include "pool/key_places.hpp"
#include "pool/pool_core.hpp"

namespace millrace::detail {

struct handoff_ender {
  void operator()(pool_core* pool) const noexcept;
};

/// Holds up the wait queue until a thread that it woke has used its place.
using handoff_guard = std::unique_ptr<pool_core, handoff_ender>;

struct wait_result : grant {
  static wait_result with_key(grant given, key_place key) noexcept {
    return {std::move(given), {}, std::move(key)};
  }
  static wait_result full_key() noexcept { return {{admission::full}, {}, {}, true}; }

  handoff_guard handoff{};   ///< Set if the place came through the wait queue.
  key_place key{};           ///< Comes with the place, for a task that has a key.
  bool key_is_full = false;  ///< Why the verdict is `full`.
};

/// Never wait. They overtake those who do, unless the first of them is starving.
grant reserve_now(pool_core& pool, std::size_t weight);
wait_result reserve_now(pool_core& pool, const task_options& options);

/// Spends the places of `given`, which is `accepted`. It answers as commit_reservation does.
[[nodiscard]] bool commit(pool_core& pool, wait_result& given, task_factory factory,
                          const task_options& options);

/// The pool's own thread, which might be waiting for its own place, gets `full` rather than wait
/// for ever. Requires a call_scope.
wait_result wait_for_place(pool_core& pool, const task_options& options, interval limit,
                           const std::stop_token& stop);

/// A permit is a reservation that keeps its pool alive.
struct permit_access {
  static permit make(std::shared_ptr<pool_core> pool, grant given, const task_options& options,
                     key_place key = {}) noexcept {
    if (!given.place) {
      return {nullptr, {}, given.verdict};
    }
    given.place.detach();
    return {std::move(pool),
            {{options.weight, options.priority}, key.release(), options.delay},
            given.verdict};
  }

  static permit make(std::shared_ptr<pool_core> pool, wait_result given,
                     const task_options& options) noexcept {
    return make(std::move(pool), {given.verdict, std::move(given.place)}, options,
                std::move(given.key));
  }

  static void set_delay(permit& place, interval delay) noexcept { place.options_.delay = delay; }
};

}  // namespace millrace::detail
