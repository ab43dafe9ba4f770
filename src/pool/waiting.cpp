#include "pool/waiting.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "pool/admission.hpp"
#include "pool/place_request.hpp"
#include "pool/scheduling.hpp"
#include "pool/spinner.hpp"

namespace millrace::detail {
namespace {

struct place_spinner : spinner {};

// Both places or neither. `held` is a place in the pool that the caller has already, if any.
wait_result reserve_with_key(pool_core& pool, const task_options& options, reservation held = {}) {
  const pool_lock lock(pool);
  key_state* const key = key_of(pool, options);
  if (key == nullptr) {
    return {{pool.life.is_running() ? admission::too_heavy : admission::shut_down}};
  }
  if (pool.scheduled.keys.is_full(*key)) {
    return wait_result::full_key();
  }
  grant given =
      held ? grant{admission::accepted, std::move(held)} : reserve_locked(pool, options.weight);
  if (!given.place) {
    pool.scheduled.keys.forget_if_unused(*key);
    return {std::move(given)};
  }
  return wait_result::with_key(std::move(given), take_key_place(pool, *key));
}

// An empty reservation if it is time to park.
reservation spin_for_place(pool_core& pool, std::size_t weight, port::time_point deadline,
                           const std::stop_token& stop) {
  spinner& spin = port::local<place_spinner>();
  if (!spin.should_spin()) {
    return {};
  }
  const port::time_point start = port::now();
  reservation place;
  std::uint32_t tail = pool.queue.tail();
  const auto poll = [&] {
    std::optional<grant> given =
        stop.stop_requested() ? std::nullopt : pool.places.try_reserve(weight);
    if (given && !given->place) {
      return poll_progress(tail, pool.queue.tail());
    }
    if (given) {
      place = std::move(given->place);
    }
    return poll_result::done;
  };
  // No time was lost unless the workers ran out of tasks and went to sleep.
  const auto workers_are_awake = [&] { return !pool.queue.empty() || pool.idle.searchers() > 0; };
  // A full pool has work for a while. If each place were taken as it came, the workers' cache line
  // would cross between the CPUs for every task.
  const auto pace = std::chrono::nanoseconds(2) * std::min(pool.places.limit(), 1024U);
  spin.spin({.pace = pace, .deadline = deadline}, poll, workers_are_awake);
  pool.counters.count_spin(port::now() - start);
  return place;
}

wait_result park_for_place(pool_core& pool, const task_options& options, port::time_point deadline,
                           const std::stop_token& stop) {
  waiter request(options.weight);
  if (pool_lock lock(pool); !join_wait_queue(pool, request, key_of(pool, options), true)) {
    lock.unlock();
    return take_answer(pool, request);
  }
  {
    const port::stop_callback<withdraw_on_stop> on_stop(stop, withdraw_on_stop{&pool, &request});
    if (!request.thread.park_until(deadline)) {
      withdraw(pool, request, admission::timed_out);
    }
  }
  // A place given just before the time ran out, or the stop came, stands.
  wait_result given = take_answer(pool, request);
  given.handoff.reset(given.place ? &pool : nullptr);
  return given;
}

}  // namespace

void handoff_ender::operator()(pool_core* pool) const noexcept {
  pool_lock lock(*pool);
  pool->waiters.end_handoff();
  pool->serve_waiters(lock);
}

grant reserve_now(pool_core& pool, std::size_t weight) {
  if (std::optional<grant> given = pool.places.try_reserve(weight)) [[likely]] {
    return std::move(*given);
  }
  const pool_lock lock(pool);
  return reserve_locked(pool, weight);
}

wait_result reserve_now(pool_core& pool, const task_options& options) {
  return options.key ? reserve_with_key(pool, options)
                     : wait_result{reserve_now(pool, options.weight)};
}

bool commit(pool_core& pool, wait_result& given, task_factory factory,
            const task_options& options) {
  return is_scheduled(options)
             ? commit_scheduled(pool, {std::move(given.place), std::move(given.key)}, factory,
                                options)
             : commit_reservation(pool, std::move(given.place), factory,
                                  {options.weight, options.priority});
}

wait_result wait_for_place(pool_core& pool, const task_options& options, interval limit,
                           const std::stop_token& stop) {
  if (stop.stop_requested()) {
    return {{admission::cancelled}};
  }
  wait_result at_once = reserve_now(pool, options);
  const bool is_unlimited = limit == interval::forever();
  if (at_once.verdict != admission::full || (is_unlimited && pool.is_own_thread())) {
    return at_once;
  }
  if (limit == interval{}) {
    return {{admission::timed_out}};
  }
  const port::time_point deadline = is_unlimited ? port::never : limit.after(port::now());
  if (reservation place = at_once.key_is_full
                              ? reservation()
                              : spin_for_place(pool, options.weight, deadline, stop)) {
    if (!options.key) {
      return {{admission::accepted, std::move(place)}};
    }
    if (wait_result both = reserve_with_key(pool, options, std::move(place)); !both.key_is_full) {
      return both;
    }
  }
  return park_for_place(pool, options, deadline, stop);
}

}  // namespace millrace::detail
