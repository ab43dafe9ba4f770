#include "pool/eviction.hpp"

#include <utility>

#include "pool/completion.hpp"

namespace millrace::detail {
namespace {

// `accepted` once `taken` has a place of the key.
admission evict_from_key(pool_core& pool, const task_key& name, eviction_claim& heir,
                         key_place& taken) {
  while (!taken) {
    pool_lock lock(pool);
    if (!pool.life.is_running() || pool.places.is_too_heavy(heir.weight)) {
      return pool.life.is_running() ? admission::too_heavy : admission::shut_down;
    }
    key_table& keys = pool.scheduled.keys;
    key_state& key = keys.find_or_add(name);
    future_state* const oldest = keys.is_full(key) ? scheduler::claim_oldest_of(key) : nullptr;
    if (keys.is_full(key) && oldest == nullptr) {
      return admission::full;
    }
    if (key.places <= keys.places()) {
      taken =
          take_key_place(pool, key);  // Before the old one is free, so that nobody else gets it.
    }
    lock.unlock();
    if (oldest != nullptr) {
      discard(pool, *oldest, discard_reason::dropped, &heir);
    }
  }
  return admission::accepted;
}

// False if nothing waits.
bool evict_oldest(pool_core& pool, eviction_claim& heir) {
  pool_lock lock(pool);
  future_state* const scheduled = pool.scheduled.claim_oldest();
  lock.unlock();
  if (scheduled != nullptr) {
    discard(pool, *scheduled, discard_reason::dropped, &heir);
    return true;
  }
  entry oldest;
  if (!pool.queue.try_pop_oldest(oldest)) {
    return false;
  }
  if (const auto claimed = claim_popped(oldest)) {
    discard(pool, *claimed, discard_reason::dropped, &heir);
  }
  return true;
}

// Whether what the heir has from its evictions, and what else is free, is enough.
grant redeem(pool_core& pool, eviction_claim& heir) {
  if (!heir.place) {
    return reserve_now(pool, heir.weight);
  }
  const pool_lock lock(pool);
  const admission verdict =
      pool.life.is_running() ? pool.places.grow(heir.place, heir.weight) : admission::shut_down;
  return {verdict, verdict == admission::accepted ? std::move(heir.place) : reservation()};
}

}  // namespace

wait_result reserve_by_evicting(pool_core& pool, const task_options& options) {
  eviction_claim heir{options.weight};
  key_place key;
  if (options.key) {
    if (const admission verdict = evict_from_key(pool, options.key, heir, key);
        verdict != admission::accepted) {
      return {{verdict}, {}, {}, verdict == admission::full};
    }
  }
  for (;;) {
    grant given = redeem(pool, heir);
    if (given.place) {
      return {std::move(given), {}, std::move(key)};
    }
    if (given.verdict != admission::full || !evict_oldest(pool, heir)) {
      return {std::move(given)};
    }
  }
}

}  // namespace millrace::detail
