#include "pool/admission.hpp"

#include <memory>
#include <optional>
#include <utility>

#include "pool/completion.hpp"

namespace millrace::detail {
namespace {

using ticket = run_queue::ticket;

// Whether a worker must be woken or started. It is asked before a task is published, since the pool
// may be gone after that. Usually it is two loads of lines that rarely change.
bool needs_attention(pool_core& pool) noexcept {
  const std::uint32_t threshold = pool.workers.grows_above();
  return pool.idle.all_asleep() ||
         (threshold != worker_set::never_grows && pool.places.holds_more_than(threshold) &&
          pool.queue.estimate_unfinished() > threshold);
}

template <class Publish>
void publish_and_ensure_workers(pool_core& pool, Publish publish) {
  const auto alive = pool.shared_from_this();
  publish();
  pool_lock lock(pool);
  pool.ensure_workers(lock);
}

// Gives up a ticket whose task will not be queued. There is no outcome if somebody has claimed the
// task through its future, and so finishes it.
[[gnu::noinline]] void abandon(pool_core& pool, ticket claimed, task& work, std::size_t weight,
                               std::optional<outcome> how) noexcept {
  const auto alive = pool.shared_from_this();
  const call_scope scope(&pool);
  entry unqueued{std::move(work), {.weight = weight}};
  publish_and_ensure_workers(
      pool, [&] { claimed.in_ring ? pool.queue.publish(claimed, {}) : pool.queue.skip(); });
  unqueued.work = {};
  if (how) {
    finish(pool, {unqueued, nullptr}, *how);
  }
}

void publish(pool_core& pool, ticket claimed, task& work, const task_metadata& metadata,
             int priority) {
  scope_exit on_failure([&] {
    future_state* const state = task_access::state_of(work);
    const bool is_ours = state == nullptr || state->withdraw(discard_reason::dropped);
    abandon(pool, claimed, work, metadata.weight,
            is_ours ? std::optional(outcome::refused) : std::nullopt);
  });
  const auto make_visible = [&] {
    claimed.in_ring ? pool.queue.publish(claimed, metadata)
                    : pool.queue.push(work, metadata, priority);
    on_failure.dismiss();
  };
  if (needs_attention(pool)) {
    publish_and_ensure_workers(pool, make_visible);
  } else {
    make_visible();
  }
}

// For a task that has been built. `created` is its future's state, if that is new.
[[gnu::noinline, gnu::flatten]] void describe_and_publish(pool_core& pool, ticket claimed,
                                                          task& work, future_state* created,
                                                          plain_options options) {
  const task_metadata metadata = pool.runner.describe(claimed.position, options.weight);
  const port::time_point expiry = pool.runner.expiry_of(metadata);
  std::shared_ptr<pool_core> alive;
  if (created != nullptr) {
    created->mark_new_as_queued(pool, options.weight, expiry);
  } else if (future_state* const handed_back = task_access::state_of(work)) {
    // Its future may be cancelled at any moment, which releases the place and lets the pool end.
    alive = pool.shared_from_this();
    if (!handed_back->mark_queued(pool, options.weight, expiry)) {
      abandon(pool, claimed, work, options.weight, outcome::cancelled);
      return;
    }
  }
  publish(pool, claimed, work, metadata, options.priority);
}

future_state* build(pool_core& pool, ticket claimed, task& work, task_factory factory,
                    std::size_t weight) {
  scope_exit on_failure([&] { abandon(pool, claimed, work, weight, outcome::refused); });
  future_state* const created = factory.build_into(work);
  on_failure.dismiss();
  return created;
}

[[gnu::noinline]] void enqueue_outside_ring(pool_core& pool, ticket claimed, task_factory factory,
                                            plain_options options) {
  task work;
  describe_and_publish(pool, claimed, work, build(pool, claimed, work, factory, options.weight),
                       options);
}

// Builds the task for a ticket, and queues it.
void enqueue(pool_core& pool, ticket claimed, task_factory factory, plain_options options) {
  if (!claimed.in_ring) [[unlikely]] {
    enqueue_outside_ring(pool, claimed, factory, options);
    return;
  }
  task& work = pool.queue.task_at(claimed);
  future_state* const created = build(pool, claimed, work, factory, options.weight);
  if (options.weight == 0 && task_access::state_of(work) == created &&
      !pool.runner.is_timed(claimed.position) && !needs_attention(pool)) [[likely]] {
    if (created != nullptr) {
      created->mark_new_as_queued(pool, 0, port::never);
    }
    pool.queue.publish(claimed, {});
  } else {
    describe_and_publish(pool, claimed, work, created, options);
  }
}

// Nothing if the pool has shut down.
[[gnu::noinline]] std::optional<ticket> claim_slowly(pool_core& pool) {
  if (const auto claimed = pool.queue.claim(cursors::slow_path)) {
    return claimed;
  }
  pool_lock lock(pool);
  if (!pool.life.is_running()) {
    return std::nullopt;
  }
  if (pool.workers.size() == 0) {
    scope_exit on_failure([&] { pool.counters.count_without_place(outcome::refused); });
    pool.start_worker(lock);
    on_failure.dismiss();
  }
  return pool.queue.claim(0);  // From here it counts as a task, which keeps the last thread.
}

capacity::result take_and_enqueue(pool_core& pool, task_factory factory, plain_options options) {
  ticket claimed{};
  const capacity::result taken = pool.places.try_take(
      options.weight, [&](cursor& tail) { return pool.queue.try_claim(tail, claimed); });
  if (taken == capacity::result::taken) [[likely]] {
    enqueue(pool, claimed, factory, options);
  }
  return taken;
}

// A copy of its own, so that tasks without a weight pay nothing for those with one.
[[gnu::noinline, gnu::flatten]] capacity::result take_and_enqueue_weighted(pool_core& pool,
                                                                           task_factory factory,
                                                                           plain_options options) {
  return take_and_enqueue(pool, factory, options);
}

}  // namespace

capacity::result try_accept(pool_core& pool, task_factory factory, plain_options options) {
  if (options.weight != 0) [[unlikely]] {
    return take_and_enqueue_weighted(pool, factory, options);
  }
  return take_and_enqueue(pool, factory, options);
}

[[gnu::flatten]] bool commit_reservation(pool_core& pool, reservation place, task_factory factory,
                                         plain_options options) {
  ticket claimed{};
  if (!pool.places.try_commit([&](cursor& tail) { return pool.queue.try_claim(tail, claimed); })) {
    const call_scope scope(&pool);
    scope_exit on_failure([&] { place = {}; });  // Inside the scope, since that may serve a waiter.
    const std::optional<ticket> late = claim_slowly(pool);
    if (!late) {
      return false;
    }
    on_failure.dismiss();
    claimed = *late;
  }
  place.detach();
  enqueue(pool, claimed, factory, options);
  // This caller keeps the pool alive, so it can wake a worker that saw the task half built.
  if (pool.idle.all_asleep()) [[unlikely]] {
    pool_lock lock(pool);
    pool.wake_worker(lock);
  }
  return true;
}

}  // namespace millrace::detail
