#include "pool/overflow.hpp"

#include <utility>
#include <variant>

#include <millrace/detail/refusal.hpp>

#include "pool/admission.hpp"
#include "pool/completion.hpp"
#include "pool/nesting.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {
namespace {

// Each policy has two steps. `acquire` tries for a place, and `dispose` decides the fate of a task
// that got none. These two are for the policies that have no overload of their own.

template <class Policy>
wait_result acquire(const Policy& /*policy*/, pool_core& pool, std::size_t weight) {
  return {reserve_now(pool, weight)};
}

[[noreturn]] void refuse(pool_core& pool, admission verdict, const char* remark = "") {
  pool.counters.count_without_place(outcome::refused);
  throw refusal(pool.options.name, verdict, remark);
}

// A policy that waits comes back `full` only to the pool's own thread, and is then caller_runs.
template <class Policy>
void dispose(const Policy& /*policy*/, pool_core& pool, task_factory factory, admission verdict) {
  if (verdict != admission::full) {
    refuse(pool, verdict);
  }
  if (!nested_frame::has_room()) {
    refuse(pool, verdict, ", and tasks are nested too deeply to run one more on this stack");
  }
  nested_frame::run_or_defer(pool, factory.build());
}

// block

wait_result acquire(overflow::block /*policy*/, pool_core& pool, std::size_t weight) {
  return wait_for_place(pool, weight, interval::forever(), {});
}

// retry

void sleep_unless_shut_down(pool_core& pool, interval length) {
  pool_lock lock(pool);
  const port::time_point start = port::now();
  pool.waiters.begin_wait(start);
  lock.unlock();
  port::yield();  // Even a sleep of no length lets others run.
  lock.lock();
  pool.life.wait_for(lock, pool_state::draining, length.after(start));
  pool.waiters.end_wait(port::now());
}

wait_result acquire(overflow::retry policy, pool_core& pool, std::size_t weight) {
  for (;; sleep_unless_shut_down(pool, policy.every)) {
    grant given = reserve_now(pool, weight);
    if (given.verdict != admission::full || pool.is_own_thread()) {
      return {std::move(given)};
    }
  }
}

// reject

void dispose(overflow::reject /*policy*/, pool_core& pool, task_factory /*factory*/,
             admission verdict) {
  refuse(pool, verdict);
}

// drop_newest

void dispose(overflow::drop_newest /*policy*/, pool_core& pool, task_factory factory,
             admission verdict) {
  if (verdict != admission::full) {
    refuse(pool, verdict);
  }
  const task dropped = factory.build();
  pool.counters.count_without_place(outcome::dropped);
  pool.runner.call(pool.options.hooks.on_discard, discard_reason::dropped);
}

// drop_oldest

// False if nothing is queued.
bool evict_oldest(pool_core& pool, eviction_claim& heir) {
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

wait_result acquire(overflow::drop_oldest /*policy*/, pool_core& pool, std::size_t weight) {
  for (eviction_claim heir{weight};;) {
    grant given = redeem(pool, heir);
    if (given.verdict != admission::full || !evict_oldest(pool, heir)) {
      return {std::move(given)};
    }
  }
}

void dispose(overflow::drop_oldest /*policy*/, pool_core& pool, task_factory factory,
             admission verdict) {
  dispose(overflow::drop_newest{}, pool, factory, verdict);
}

// handler

void dispose(const overflow::handler& handler, pool_core& pool, task_factory factory,
             admission verdict) {
  task diverted = factory.build();
  pool.counters.count_without_place(outcome::diverted);
  handler(std::move(diverted), verdict);
}

wait_result acquire_by_policy(pool_core& pool, std::size_t weight) {
  return std::visit([&](const auto& policy) { return acquire(policy, pool, weight); },
                    pool.options.when_full);
}

}  // namespace

void post_by_policy(pool_core& pool, task_factory factory, task_options options) {
  const call_scope scope(&pool);
  wait_result given = acquire_by_policy(pool, options.weight);
  if (given.place && commit_reservation(pool, std::move(given.place), factory, options)) {
    return;
  }
  const admission verdict =
      given.verdict == admission::accepted ? admission::shut_down : given.verdict;
  std::visit([&](const auto& policy) { dispose(policy, pool, factory, verdict); },
             pool.options.when_full);
}

grant reserve_by_policy(pool_core& pool, std::size_t weight) {
  const call_scope scope(&pool);
  const overflow::policy& policy = pool.options.when_full;
  const bool waits = std::holds_alternative<overflow::block>(policy) ||
                     std::holds_alternative<overflow::retry>(policy);
  wait_result given =
      waits ? acquire_by_policy(pool, weight) : wait_result{reserve_now(pool, weight)};
  if (!given.place) {
    throw refusal(pool.options.name, given.verdict,
                  waits && given.verdict == admission::full
                      ? ", and its own task would wait for ever to reserve a place"
                      : "");
  }
  return {given.verdict, std::move(given.place)};
}

}  // namespace millrace::detail
