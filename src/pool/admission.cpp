#include "pool/admission.hpp"

#include <optional>
#include <utility>

#include "pool/completion.hpp"

namespace millrace::detail {
namespace {

using ticket = run_queue::ticket;

// Usually three loads of lines that rarely change.
bool needs_attention(pool_core& pool) noexcept {
  const std::uint32_t threshold = pool.workers.grows_above();
  return pool.idle.all_asleep() ||
         (threshold != worker_set::never_grows && pool.places.holds_more_than(threshold) &&
          pool.queue.estimate_unfinished() > threshold);
}

template <class Publish>
[[gnu::noinline]] void publish_and_ensure_workers(pool_core& pool, Publish publish) {
  const auto alive = pool.shared_from_this();
  publish();
  pool_lock lock(pool);
  pool.ensure_workers(lock);
}

// The look at the workers comes first, since the pool may be gone after `publish`.
template <class Publish>
void publish_to_workers(pool_core& pool, Publish publish) {
  if (needs_attention(pool)) [[unlikely]] {
    publish_and_ensure_workers(pool, publish);
  } else {
    publish();
  }
}

// Gives up a ticket whose task will not be queued. There is no outcome if somebody has claimed the
// task through its future, and so finishes it.
[[gnu::noinline]] void abandon(pool_core& pool, ticket claimed, task& work, std::size_t weight,
                               std::optional<outcome> how) noexcept {
  const auto alive = pool.shared_from_this();
  const call_scope scope(&pool);
  task unqueued = std::move(work);
  publish_and_ensure_workers(
      pool, [&] { claimed.in_ring ? pool.queue.publish(claimed, {}) : pool.queue.skip(); });
  unqueued = {};
  if (how) {
    finish(pool, {unqueued, nullptr, weight}, *how);
  }
}

void publish(pool_core& pool, ticket claimed, task& work, const task_metadata& metadata,
             int priority);

// For a task that another pool handed back. Its future may be cancelled at any moment, which
// releases the place and so lets the pool terminate.
[[gnu::noinline]] void publish_reposted(pool_core& pool, ticket claimed, task& work,
                                        task_metadata metadata, int priority) {
  const auto alive = pool.shared_from_this();
  if (task_access::state_of(work)->mark_queued(pool, metadata.weight,
                                               pool.runner.expiry_of(metadata))) {
    publish(pool, claimed, work, metadata, priority);
  } else {
    abandon(pool, claimed, work, metadata.weight, outcome::cancelled);
  }
}

void push_to_backlog(pool_core& pool, ticket claimed, task& work, const task_metadata& metadata,
                     int priority) {
  scope_exit on_failure([&] {
    future_state* const state = task_access::state_of(work);
    const bool is_ours = state == nullptr || state->withdraw(discard_reason::dropped);
    abandon(pool, claimed, work, metadata.weight,
            is_ours ? std::optional(outcome::refused) : std::nullopt);
  });
  publish_to_workers(pool, [&] { pool.queue.push(work, metadata, priority); });
  on_failure.dismiss();
}

void publish(pool_core& pool, ticket claimed, task& work, const task_metadata& metadata,
             int priority) {
  if (claimed.in_ring) [[likely]] {
    publish_to_workers(pool, [&pool, claimed, metadata] { pool.queue.publish(claimed, metadata); });
  } else {
    push_to_backlog(pool, claimed, work, metadata, priority);
  }
}

// Builds the task for a ticket in `work`, and queues it.
void build_and_publish(pool_core& pool, ticket claimed, task& work, task_factory factory,
                       task_options options) {
  scope_exit on_failure([&] { abandon(pool, claimed, work, options.weight, outcome::refused); });
  future_state* const created = factory.build_into(work);
  on_failure.dismiss();

  const task_metadata metadata = pool.runner.describe(claimed.position, options.weight);
  if (created != nullptr) {
    created->mark_new_as_queued(pool, options.weight, pool.runner.expiry_of(metadata));
  } else if (task_access::state_of(work) != nullptr) [[unlikely]] {
    publish_reposted(pool, claimed, work, metadata, options.priority);
    return;
  }
  publish(pool, claimed, work, metadata, options.priority);
}

[[gnu::noinline, gnu::flatten]] void enqueue_outside_ring(pool_core& pool, std::uint32_t serial,
                                                          task_factory factory,
                                                          task_options options) {
  task work;
  build_and_publish(pool, {serial, false}, work, factory, options);
}

void enqueue(pool_core& pool, ticket claimed, task_factory factory, task_options options) {
  if (claimed.in_ring) [[likely]] {
    build_and_publish(pool, {claimed.position, true}, pool.queue.task_at(claimed), factory,
                      options);
  } else {
    enqueue_outside_ring(pool, claimed.position, factory, options);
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

}  // namespace

capacity::result try_accept(pool_core& pool, task_factory factory, task_options options) {
  ticket claimed{};
  const capacity::result taken = pool.places.try_take(
      options.weight, [&](cursor& tail) { return pool.queue.try_claim(tail, claimed); });
  if (taken == capacity::result::taken) [[likely]] {
    enqueue(pool, claimed, factory, options);
  }
  return taken;
}

[[gnu::flatten]] bool commit_reservation(pool_core& pool, reservation place, task_factory factory,
                                         task_options options) {
  ticket claimed{};
  if (!pool.places.try_commit([&](cursor& tail) { return pool.queue.try_claim(tail, claimed); })) {
    const call_scope scope(&pool);
    reservation freed_in_scope = std::move(place);
    const std::optional<ticket> late = claim_slowly(pool);
    if (!late) {
      return false;
    }
    claimed = *late;
    freed_in_scope.detach();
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
