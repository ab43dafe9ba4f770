#include "pool/scheduling.hpp"

#include <cstdint>
#include <exception>
#include <optional>
#include <tuple>
#include <utility>

#include "pool/periodic_state.hpp"
#include "pool/posted_state.hpp"
#include "pool/scope_exit.hpp"
#include "pool/shutdown.hpp"

namespace millrace::detail {
namespace {

// False if the pool has shut down. The threads that a task needs are started now, while there is
// still a submitter to tell if the system refuses.
[[gnu::noinline]] bool prepare_threads(pool_core& pool, bool needs_timer) {
  pool_lock lock(pool);
  if (!pool.life.is_running()) {
    return false;
  }
  if (needs_timer) {
    pool.start_timer(lock);
  }
  if (pool.workers.size() == 0) {
    pool.start_worker(lock);
  }
  return true;
}

// The places go last, since that may serve a waiter.
[[gnu::noinline]] void abandon_arrival(pool_core& pool, task_places& places) noexcept {
  const auto alive = pool.shared_from_this();
  const call_scope scope(&pool);
  {
    const pool_lock lock(pool);
    pool.scheduled.end_arrival();
  }
  places = {};
}

// Returns the task's reference to its state.
future_state* build_with_state(pool_core& pool, task_factory factory) {
  task work;
  factory.build_into(work);
  if (future_state* const state = task_access::state_of(work)) {
    task_access::detach_state(work);
    return state;
  }
  return new posted_state(std::move(work), pool.runner, {.has_future = false});
}

[[gnu::noinline]] void discard_after_shutdown(pool_core& pool, pool_lock& lock) noexcept {
  const auto alive = pool.shared_from_this();
  const call_scope scope(&pool);
  lock.unlock();
  discard_not_due(pool);
}

}  // namespace

bool try_accept_scheduled(pool_core& pool, task_factory factory, const task_options& options) {
  if (options.key && pool.scheduled.limits_places_of_keys()) {
    return false;
  }
  std::optional<grant> given = pool.places.try_reserve(options.weight);
  return given && given->place &&
         commit_scheduled(pool, {std::move(given->place)}, factory, options);
}

bool commit_scheduled(pool_core& pool, task_places places, task_factory factory,
                      const task_options& options, std::shared_ptr<periodic_state> series) {
  const bool is_delayed = options.delay != interval{};
  pool.scheduled.begin_arrival();
  scope_exit unless_accepted([&] { abandon_arrival(pool, places); });
  scope_exit on_throw([&] { pool.counters.count_without_place(outcome::refused); });
  if ((is_delayed || pool.places.is_slow_path()) && !prepare_threads(pool, is_delayed)) {
    on_throw.dismiss();
    return false;
  }
  auto added = std::make_unique_for_overwrite<scheduled_task>();
  added->series = std::move(series);
  added->held.work.reset(build_with_state(pool, factory));

  pool_lock lock(pool);
  pool.scheduled.reserve();
  if (options.key && !places.key) {
    places.key = take_key_place(pool, pool.scheduled.keys.find_or_add(options.key));
  }
  on_throw.dismiss();
  added->key = places.key.get();
  if (is_delayed) {
    added->due = options.delay.after(port::now());
  }
  if (!add_to_scheduler(pool, *added, {options.weight, options.priority})) {
    pool.counters.count_without_place(outcome::cancelled);
    return true;
  }
  std::ignore = added.release();
  std::ignore = places.key.release();
  places.pool.detach();
  unless_accepted.dismiss();
  pool.scheduled.end_arrival();
  pool.ensure_workers(lock);

  if (is_delayed && !pool.life.is_running()) {  // The shutdown came while it was being built.
    discard_after_shutdown(pool, lock);
  }
  return true;
}

bool add_to_scheduler(pool_core& pool, scheduled_task& added, plain_options options) noexcept {
  task_metadata& metadata = added.held.metadata;
  if (const std::uint32_t serial = pool.scheduled.next_serial(); pool.runner.is_timed(serial)) {
    metadata = pool.runner.describe(serial, options.weight);
  }
  metadata.weight = options.weight;
  if (added.due != port::time_point{}) {
    metadata.accepted = added.due;
    metadata.can_expire = metadata.can_expire && added.due != port::never;
  }
  added.held.priority = options.priority;

  future_state* const state = added.held.work.get();
  if (!state->mark_scheduled(pool, options.weight, pool.runner.expiry_of(metadata), added)) {
    return false;
  }
  added.state.reset(state);
  pool.scheduled.add(added);
  return true;
}

void record_start(pool_core& pool, pool_lock& lock, scheduled_task& started) noexcept {
  pool.scheduled.start(started);
  pool.task_waiters.wake(lock, started.key);
  pool.ensure_workers(lock);
}

bool unschedule(pool_core& pool, scheduled_task& ended, successor next) noexcept {
  pool_lock lock(pool);
  ended.state->forget_record();
  pool.scheduled.remove(ended);
  pool.task_waiters.wake(lock, ended.key);

  std::exception_ptr error;
  bool goes_on = false;
  try {
    goes_on = ended.series && schedule_next_run(pool, ended);
  } catch (...) {
    error = std::current_exception();
  }
  if (goes_on) {
    pool.queue.take_back_ticket();
    pool.counters.count_place_reused();
  } else if (ended.key != nullptr) {
    release_key_place(pool, *ended.key);
  }
  if (next == successor::any_worker) {
    pool.ensure_workers(lock);
  }
  if (error) {
    lock.unlock();
    pool.runner.report_error(error);
  }
  return goes_on;
}

}  // namespace millrace::detail
