#include "pool/place_request.hpp"

#include <memory>
#include <utility>

namespace millrace::detail {

grant reserve_locked(pool_core& pool, std::size_t weight) noexcept {
  if (!pool.life.is_running()) {
    return {admission::shut_down};
  }
  if (pool.waiters.is_starving() && !pool.places.is_too_heavy(weight)) {
    return {admission::full};
  }
  return pool.places.reserve(weight);
}

key_state* key_of(pool_core& pool, const task_options& options) {
  return options.key && pool.life.is_running() && !pool.places.is_too_heavy(options.weight)
             ? &pool.scheduled.keys.find_or_add(options.key)
             : nullptr;
}

bool join_wait_queue(pool_core& pool, waiter& request, key_state* key, bool may_overtake) noexcept {
  if (key != nullptr) {
    if (pool.scheduled.keys.is_full(*key)) {
      wait_for_key_place(pool, *key, request);
      return true;
    }
    request.held_key = take_key_place(pool, *key).release();
  }
  pool.places.set_watched(true);  // First, so that a place which this look misses is offered again.
  if (grant given = may_overtake ? reserve_locked(pool, request.weight) : grant{admission::full};
      given.verdict != admission::full) {
    request.answer = std::move(given);
    return false;
  }
  pool.waiters.push(request);
  return true;
}

void withdraw(pool_core& pool, waiter& leaving, admission verdict) noexcept {
  const auto alive = pool.shared_from_this();
  pool_lock lock(pool);
  stop_waiting_for_key(pool, leaving);
  const std::unique_ptr<callback> own = pool.waiters.refuse(lock, leaving, verdict).pop();
  pool.serve_waiters(lock);  // The next may be light enough to fit.
  lock.unlock();
  if (own) {
    own->run();
  }
}

wait_result take_answer(pool_core& pool, waiter& request) noexcept {
  key_place key(request.held_key, {&pool});
  grant given = std::move(*request.answer);  // NOLINT(bugprone-unchecked-optional-access)
  const bool is_accepted = static_cast<bool>(given.place);
  return wait_result::with_key(std::move(given), is_accepted ? std::move(key) : nullptr);
}

}  // namespace millrace::detail
