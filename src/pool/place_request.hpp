#pragma once

// The steps that a request for a place goes through, whether a thread or a callback waits for it.

#include <cstddef>

#include "pool/pool_core.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {

// The first three require the pool's lock.

grant reserve_locked(pool_core& pool, std::size_t weight) noexcept;

/// Null if the request has no key, or is to be refused whatever its key. The caller must give the
/// key a use, or have it forgotten.
key_state* key_of(pool_core& pool, const task_options& options);

/// False if the request has its answer instead, which it can only if it may overtake.
bool join_wait_queue(pool_core& pool, waiter& request, key_state* key, bool may_overtake) noexcept;

/// A callback is answered here and now, since whoever stopped it may go on to wait for that.
void withdraw(pool_core& pool, waiter& leaving, admission verdict) noexcept;

struct withdraw_on_stop {
  pool_core* pool;
  waiter* request;
  void operator()() const noexcept { withdraw(*pool, *request, admission::cancelled); }
};

/// For a request that waits no longer. One that is refused gives its key's place back here.
wait_result take_answer(pool_core& pool, waiter& request) noexcept;

}  // namespace millrace::detail
