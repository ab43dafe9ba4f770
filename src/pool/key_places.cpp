#include "pool/key_places.hpp"

#include <utility>

namespace millrace::detail {

void key_place_releaser::operator()(key_state* key) const noexcept {
  pool_lock lock(*pool);
  release_key_place(*pool, *key);
  pool->serve_waiters(lock);
}

void pass_on_key_places(pool_core& pool, key_state& key) noexcept {
  while (!key.waiters.empty() && !pool.scheduled.keys.is_full(key)) {
    waiter& first = *key.waiters.first();
    stop_waiting_for_key(pool, first);
    first.held_key = take_key_place(pool, key).release();
  }
}

void release_key_place(pool_core& pool, key_state& key) noexcept {
  --key.places;
  pass_on_key_places(pool, key);
  pool.scheduled.keys.forget_if_unused(key);
}

void wait_for_key_place(pool_core& pool, key_state& key, waiter& request) noexcept {
  request.awaited_key = &key;
  key.waiters.push_back(request);
  pool.waiters.begin_wait(port::now());
}

void stop_waiting_for_key(pool_core& pool, waiter& request) noexcept {
  if (key_state* const key = std::exchange(request.awaited_key, nullptr)) {
    key->waiters.erase(request);
    pool.waiters.end_wait(port::now());
    pool.waiters.push(request);
  }
}

}  // namespace millrace::detail
