#include "pool/overflow.hpp"

#include <string>
#include <utility>
#include <variant>

#include <millrace/detail/refusal.hpp>

#include "pool/eviction.hpp"
#include "pool/nesting.hpp"
#include "pool/turns.hpp"

namespace millrace::detail {
namespace {

// A task that wants a place, and why it has none.
struct request {
  pool_core& pool;
  const task_options& options;
  const std::stop_token& stop;
  admission verdict = admission::full;
  bool key_is_full = false;

  [[nodiscard]] rejected refusal(const char* remark = "") const {
    const std::string where = key_is_full ? " for this key (per_key.places)" : "";
    return detail::refusal(pool.options.name, verdict, (where + remark).c_str());
  }

  [[noreturn]] void refuse(const char* remark = "") const {
    pool.counters.count_without_place(outcome::refused);
    throw refusal(remark);
  }

  void require_full() const {
    if (verdict != admission::full) {
      refuse();
    }
  }
};

// Each policy has two steps. `acquire` tries for a place, and `dispose` decides the fate of a task
// that got none. These two are for the policies that have no overload of their own.

template <class Policy>
wait_result acquire(const Policy& /*policy*/, const request& task) {
  return reserve_now(task.pool, task.options);
}

// A policy that waits comes back `full` only to the pool's own thread, and is then caller_runs.
template <class Policy>
void dispose(const Policy& /*policy*/, request task, task_factory factory) {
  task.require_full();
  if (task.options.delay != interval{}) {
    task.refuse(", and its own task can neither wait for a place nor run a delayed task");
  }
  if (!task.options.key && nested_frame::would_defer()) {
    nested_frame::defer(task.pool, factory.build());
  } else if (!nested_frame::has_room()) {
    task.refuse(", and tasks are nested too deeply to run one more on this stack");
  } else if (!task.options.key && !task.pool.queue.is_gated()) {
    nested_frame::run_now(task.pool, factory.build());
  } else {
    task.verdict = run_in_caller_in_turn(task.pool, factory, task.options.key, task.stop);
    if (task.verdict == admission::full) {
      task.refuse(", and its own task would wait for ever for a turn in that key");
    } else if (task.verdict == admission::cancelled) {
      task.pool.counters.count_without_place(outcome::cancelled);
    } else if (task.verdict == admission::shut_down) {
      task.key_is_full = false;
      task.refuse();
    }
  }
}

// block

wait_result acquire(overflow::block /*policy*/, const request& task) {
  return wait_for_place(task.pool, task.options, interval::forever(), task.stop);
}

// caller_runs

// A caller can't run a task that is not due, but it can be held back by waiting for a place.
wait_result acquire(overflow::caller_runs /*policy*/, const request& task) {
  return task.options.delay != interval{} ? acquire(overflow::block{}, task)
                                          : reserve_now(task.pool, task.options);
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

wait_result acquire(overflow::retry policy, const request& task) {
  for (; !task.stop.stop_requested(); sleep_unless_shut_down(task.pool, policy.every)) {
    wait_result given = reserve_now(task.pool, task.options);
    if (given.verdict != admission::full || task.pool.is_own_thread()) {
      return given;
    }
  }
  return {{admission::cancelled}};
}

// reject

void dispose(overflow::reject /*policy*/, const request& task, task_factory /*factory*/) {
  task.refuse();
}

// drop_newest

void dispose(overflow::drop_newest /*policy*/, const request& task, task_factory factory) {
  task.require_full();
  const millrace::task dropped = factory.build();
  task.pool.counters.count_without_place(outcome::dropped);
  task.pool.runner.call(task.pool.options.hooks.on_discard, discard_reason::dropped);
}

// drop_oldest

wait_result acquire(overflow::drop_oldest /*policy*/, const request& task) {
  return reserve_by_evicting(task.pool, task.options);
}

void dispose(overflow::drop_oldest /*policy*/, const request& task, task_factory factory) {
  dispose(overflow::drop_newest{}, task, factory);
}

// handler

void dispose(const overflow::handler& handler, const request& task, task_factory factory) {
  millrace::task diverted = factory.build();
  task.pool.counters.count_without_place(outcome::diverted);
  handler(std::move(diverted), task.verdict);
}

wait_result acquire_by_policy(const request& task) {
  return std::visit([&](const auto& policy) { return acquire(policy, task); },
                    task.pool.options.when_full);
}

}  // namespace

void post_by_policy(pool_core& pool, task_factory factory, const task_options& options,
                    const std::stop_token& stop) {
  const call_scope scope(&pool);
  request task{pool, options, stop};
  wait_result given = acquire_by_policy(task);
  if (given.place && commit(pool, given, factory, options)) {
    return;
  }
  if (given.verdict == admission::cancelled) {
    pool.counters.count_without_place(outcome::cancelled);
    return;
  }
  task.verdict = given.verdict == admission::accepted ? admission::shut_down : given.verdict;
  task.key_is_full = given.key_is_full;
  std::visit([&](const auto& policy) { dispose(policy, task, factory); }, pool.options.when_full);
}

wait_result reserve_by_policy(pool_core& pool, const task_options& options) {
  const call_scope scope(&pool);
  const overflow::policy& policy = pool.options.when_full;
  const bool waits = std::holds_alternative<overflow::block>(policy) ||
                     std::holds_alternative<overflow::retry>(policy);
  const std::stop_token never_stops;
  request task{pool, options, never_stops};
  wait_result given = waits ? acquire_by_policy(task) : reserve_now(pool, options);
  if (!given.place) {
    task.verdict = given.verdict;
    task.key_is_full = given.key_is_full;
    throw task.refusal(waits && given.verdict == admission::full
                           ? ", and its own task would wait for ever to reserve a place"
                           : "");
  }
  given.handoff.reset();
  return given;
}

}  // namespace millrace::detail
