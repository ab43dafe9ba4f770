#include "pool/pool_core.hpp"

#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "pool/key_places.hpp"
#include "pool/scope_exit.hpp"
#include "pool/shutdown.hpp"
#include "pool/timer.hpp"
#include "pool/worker.hpp"

namespace millrace::detail {
namespace {

std::unique_ptr<work_queue> make_order(const pool_options& options) {
  if (!options.make_queue) {
    return nullptr;
  }
  auto order = options.make_queue();
  if (!order) {
    throw std::invalid_argument("millrace: make_queue returned no queue");
  }
  return order;
}

}  // namespace

pool_core::pool_core(pool_options given)
    : options(std::move(given)),
      forks_at_birth_(port::fork_count()),
      born_(port::now()),
      limits_(limits::from(options)),
      workers(options),
      places(cursors_,
             [this] {
               pool_lock lock(*this);
               serve_waiters(lock);
             }),
      queue(cursors_, limits_.places(), make_order(options)),
      runner(options),
      scheduled(queue, std::holds_alternative<overflow::drop_oldest>(options.when_full)) {
  port::watch_forks();
  const pool_lock lock(*this);
  workers.set_limits(limits_);
  places.set_limits(limits_.places(), limits_.byte_budget);
  scheduled.set_limits(limits_.rate, limits_.per_key);
}

void pool_core::publish_state(pool_lock& lock) noexcept {
  places.set_slow_path(!life.is_running() || workers.size() == 0 || waiters.is_starving());
  places.set_watched(waiters.needs_serving() || workers.has_surplus());
  workers.set_waiting_tasks(scheduled.waiting());
  timer.ring_by(lock, scheduled.next_due());
  // A worker that releases a place without the lock gets here when it finds no other task.
  if (life.awaits_idleness()) {
    notify_if_idle(lock);
  }
}

void pool_core::notify_if_idle(pool_lock& lock) noexcept {
  if (!is_idle()) {
    return;
  }
  life.notify_idle(lock);
  if (is_drained()) {
    idle.unpark_all(lock);
    timer.ring_by(lock, {});
    if (!workers.has_threads() && waiters.empty()) {
      life.advance_to(lock, pool_state::terminated);
    }
  }
}

std::size_t pool_core::unfinished() const noexcept {
  return queue.count().unfinished + scheduled.waiting() + scheduled.arriving();
}

// A periodic task would otherwise keep the pool from ever being idle.
bool pool_core::is_idle() const noexcept {
  return unfinished() == scheduled.periodic_waiting();
}

bool pool_core::has_work(pool_lock& lock) noexcept {
  if (queue.empty()) {
    return false;
  }
  if (queue.is_gated() && port::now() < scheduled.opens_at()) {
    timer.ring_by(lock, scheduled.worth_waking_at());
    return false;
  }
  return true;
}

port::time_point pool_core::next_start() const noexcept {
  const bool waits_for_rate = queue.is_gated() && !queue.empty();
  return waits_for_rate ? scheduled.worth_waking_at() : scheduled.next_due();
}

void pool_core::resize(const pool_limits& change) {
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  const limits next = limits_.changed_by(change);
  workers.set_limits(next);
  try {
    prestart(lock, next);
  } catch (...) {
    workers.set_limits(limits_);
    throw;
  }
  limits_ = next;
  places.set_limits(next.places(), next.byte_budget);
  if (scheduled.set_limits(next.rate, next.per_key)) {
    scheduled.keys.for_each([this](key_state& key) { pass_on_key_places(*this, key); });
  }
  task_waiters.wake_all(lock);
  if (workers.is_above_core()) {
    idle.unpark_all(lock);  // To leave, or to work out a new deadline.
  }
  ensure_workers(lock);
  serve_waiters(lock);
}

pool_stats pool_core::stats() {
  pool_lock lock(*this);
  const port::time_point now = port::now();
  const run_queue::counts held = queue.count();
  const std::size_t waiting = scheduled.waiting();
  pool_stats snapshot{.state = life.state(),
                      .core_threads = limits_.core_threads,
                      .max_threads = limits_.max_threads,
                      .queue_capacity = limits_.queue_capacity,
                      .places = limits_.places(),
                      .byte_budget = limits_.byte_budget,
                      .reserved = held.reserved - waiting,
                      .bytes = places.bytes_held(),
                      .uptime = now - born_,
                      .rate = limits_.rate,
                      .per_key = limits_.per_key};
  counters.report(lock, snapshot, held.accepted + static_cast<std::uint32_t>(waiting),
                  held.unfinished + waiting);
  scheduled.report(snapshot, now);
  workers.report(snapshot);
  waiters.report(snapshot, now);
  runner.report(snapshot);
  return snapshot;
}

void pool_core::wait_idle() {
  require_other_thread("wait_idle");
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  if (!is_idle()) {
    ensure_workers(lock);  // In case the system has refused the last one.
    life.wait_idle(lock);
  }
}

// It answers here and now, even inside a callback: the destructor may be about to return.
void pool_core::shutdown() {
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  life.advance_to(lock, pool_state::draining);
  scheduled.release_due();
  ensure_workers(lock);  // Also in case the system has refused the last one.
  task_waiters.wake_all(lock);
  scheduled.keys.for_each([this](key_state& key) {
    while (waiter* const first = key.waiters.first()) {
      stop_waiting_for_key(*this, *first);
    }
  });
  callback_queue due = answers.take_all();
  due.append(waiters.refuse_all(lock, admission::shut_down));
  const bool has_waiting_tasks = scheduled.waiting() != 0;
  lock.unlock();
  while (const auto next = due.pop()) {
    next->run();
  }
  if (has_waiting_tasks) {
    discard_not_due(*this);
  }
}

std::vector<task> pool_core::shutdown_now() {
  const auto alive = shared_from_this();
  {
    pool_lock lock(*this);
    life.advance_to(lock, pool_state::stopping);
  }
  // Last, or a worker that the stop frees could start what we owe the caller.
  const scope_exit release_the_rest([this] {
    shutdown();
    runner.request_stop();
  });
  return hand_back_unstarted(*this);
}

bool pool_core::await_termination(interval limit) {
  require_other_thread("await_termination");
  const auto alive = shared_from_this();
  if (pool_lock lock(*this);
      !life.wait_for(lock, pool_state::terminated, limit.after(port::now()))) {
    return false;
  }
  workers.join();
  return true;
}

void pool_core::require_other_thread(const char* operation) const {
  if (is_own_thread()) {
    throw std::logic_error("millrace: " + std::string(operation) + " on a thread of pool '" +
                           options.name + "' would wait for itself for ever");
  }
}

// Throws only if the pool is left without a worker, or without the timer thread for its rates.
void pool_core::prestart(pool_lock& lock, const limits& wanted) {
  if (wanted.rate.starts || wanted.per_key.rate.starts) {
    start_timer(lock);
  }
  try {
    while (options.prestart && life.is_running() && workers.is_below_core()) {
      start_worker(lock);
    }
  } catch (...) {
    if (workers.size() == 0) {
      throw;
    }
  }
}

void pool_core::start_worker(pool_lock& lock) {
  const bool was_above_core = workers.is_above_core();
  workers.start_worker(thread_that_runs([this] { worker_main(*this); }));
  idle.expect_worker(lock);
  if (workers.is_above_core() && !was_above_core) {
    idle.unpark_all(lock);  // They fell asleep with no deadline, and any of them may now retire.
  }
}

void pool_core::start_timer(pool_lock& /*lock*/) {
  if (!has_timer_ && !is_drained()) {
    workers.start_helper(thread_that_runs([this] { timer_main(*this); }));
    has_timer_ = true;
  }
}

worker_set::thread_main pool_core::thread_that_runs(std::function<void()> body) {
  return [pool = shared_from_this(), run = std::move(body)](worker_set::handle self) {
    const current_pool scope(pool.get());
    const scope_exit leave([&] {
      pool_lock lock(*pool);
      port::thread predecessor = pool->workers.exit(self);
      lock.unlock();
      predecessor.join();
    });
    run();
  };
}

void pool_core::ensure_workers(pool_lock& lock) noexcept {
  workers.set_waiting_tasks(scheduled.waiting());
  wake_worker(lock);
  if (workers.grows_above() != worker_set::never_grows) {
    grow(lock);
  }
}

void pool_core::grow(pool_lock& lock) noexcept {
  try {
    while (needs_worker(lock)) {
      start_worker(lock);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is counted, and the next task tries again.
  }
}

void pool_core::wake_worker(pool_lock& lock) noexcept {
  if (idle.all_asleep() && has_work(lock)) {
    idle.unpark_one(lock);
  }
}

// A child that runs on its parent's stack needs no thread. Under a rate the queue says little of
// what can start, so threads are added one at a time, by whoever takes a task.
bool pool_core::needs_worker(pool_lock& lock) noexcept {
  const std::uint32_t threshold = workers.grows_above();
  if (threshold == worker_set::never_grows || queue.estimate_unfinished() <= threshold) {
    return false;
  }
  const std::size_t unfinished = queue.count().unfinished;
  return unfinished > threshold + counters.children_running() &&
         (!queue.is_gated() || (idle.none(lock) && has_work(lock)));
}

// The worker withdraws and then looks again, so a racing submitter is seen here, or itself sees
// that the pool has to grow.
bool pool_core::try_retire(pool_lock& lock) noexcept {
  workers.retire();
  publish_state(lock);
  if (needs_worker(lock)) {
    workers.reinstate();
    return false;
  }
  wake_worker(lock);  // That submitter may have counted on us as a searcher.
  return true;
}

// After a shutdown, it is for that call to answer them.
void pool_core::serve_waiters(pool_lock& lock) noexcept {
  if (life.is_running()) {
    schedule(lock, answers, waiters.serve(lock, places));
  }
}

void pool_core::schedule(pool_lock& lock, strand& callbacks, callback_queue due) noexcept {
  if (callbacks.add(std::move(due)) && !(call_scope::any() && start_helper(callbacks))) {
    lock.run_on_exit(callbacks);
  }
}

// False if there can be none. The wrong stack is then better than no stack.
bool pool_core::start_helper(strand& callbacks) noexcept {
  if (life.state() == pool_state::terminated) {
    return false;
  }
  try {
    workers.start_helper(thread_that_runs([this, &callbacks] { run_callbacks(callbacks); }));
    return true;
  } catch (...) {
    return false;
  }
}

void pool_core::run_callbacks(strand& callbacks) noexcept {
  const strand_runner scope(&callbacks);
  const auto take_next = [&] {
    const pool_lock lock(*this);
    return callbacks.next();
  };
  while (const auto next = take_next()) {
    next->run();
  }
}

}  // namespace millrace::detail
