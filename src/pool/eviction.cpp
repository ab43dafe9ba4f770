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

// Null unless it is a run of a periodic task that nobody has claimed. Requires the pool's lock.
scheduled_task* periodic_run_in(const pool_core& pool, entry& popped) noexcept {
  const future_state* const state = task_access::state_of(popped.work);
  scheduled_task* const record = state != nullptr ? state->record() : nullptr;
  return record != nullptr && state->is_queued_in(pool) && record->series ? record : nullptr;
}

// False if nothing waits.
bool evict_oldest(pool_core& pool, eviction_claim& heir) {
  entry oldest;
  pool_lock lock(pool);
  if (!pool.life.is_running()) {
    return true;  // The caller will find that out.
  }
  if (future_state* const scheduled = pool.scheduled.claim_oldest()) {
    lock.unlock();
    discard(pool, *scheduled, discard_reason::dropped, &heir);
    return true;
  }
  if (!pool.queue.try_pop_oldest(oldest)) {
    return false;
  }
  if (scheduled_task* const run = periodic_run_in(pool, oldest)) {  // It would keep its place.
    pool.queue.put_back(oldest, run->held);
    pool.ensure_workers(lock);
    return true;
  }
  lock.unlock();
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
      return verdict == admission::full ? wait_result::full_key() : wait_result{{verdict}};
    }
  }
  for (;;) {
    grant given = redeem(pool, heir);
    if (given.place) {
      return wait_result::with_key(std::move(given), std::move(key));
    }
    if (given.verdict != admission::full || !evict_oldest(pool, heir)) {
      return {std::move(given)};
    }
  }
}

}  // namespace millrace::detail
