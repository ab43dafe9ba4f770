#pragma once

// A key's share of the pool's places. A submitter takes its key's place first, so one that waits
// for a full key is not in the wait queue, and holds up no other key.

#include <memory>

#include "pool/pool_core.hpp"

namespace millrace::detail {

struct key_place_releaser {
  pool_core* pool = nullptr;
  [[gnu::noinline]] void operator()(key_state* key) const noexcept;
};

/// A place of a key that no task has yet. Like a reservation, it is never destroyed under the
/// pool's lock.
using key_place = std::unique_ptr<key_state, key_place_releaser>;

// The rest require the pool's lock.

/// Whether or not the key is full.
inline key_place take_key_place(pool_core& pool, key_state& key) noexcept {
  ++key.places;
  return {&key, {&pool}};
}

/// Gives the key's free places to its waiters, who go on to the wait queue. The caller sees to it
/// that they are served there.
void pass_on_key_places(pool_core& pool, key_state& key) noexcept;

/// Frees a place and passes it on. The key may be gone afterwards.
void release_key_place(pool_core& pool, key_state& key) noexcept;

void wait_for_key_place(pool_core& pool, key_state& key, waiter& request) noexcept;

/// Moves a request that waits for its key to the wait queue, so that it can be refused there.
[[gnu::noinline]] void stop_waiting_for_key(pool_core& pool, waiter& request) noexcept;

}  // namespace millrace::detail
