#include "pool/pool_core.hpp"

#include <stdexcept>
#include <string>
#include <utility>

#include "pool/scope_exit.hpp"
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
      runner(options) {
  port::watch_forks();
  const pool_lock lock(*this);
  workers.set_limits(limits_);
  places.set_limits(limits_.places(), limits_.byte_budget);
}

void pool_core::publish_state(pool_lock& lock) noexcept {
  places.set_slow_path(!life.is_running() || workers.size() == 0 || waiters.is_starving());
  places.set_watched(waiters.needs_serving() || workers.has_surplus());
  // A worker that releases a place without the lock gets here when it finds no other task.
  if (life.awaits_idleness() && queue.count().unfinished == 0) {
    life.notify_idle(lock);
    if (!life.is_running()) {
      idle.unpark_all(lock);
      if (!workers.has_threads() && waiters.empty()) {
        life.advance_to(lock, pool_state::terminated);
      }
    }
  }
}

void pool_core::resize(const pool_limits& change) {
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  const limits next = limits_.changed_by(change);
  workers.set_limits(next);
  try {
    prestart(lock);
  } catch (...) {
    workers.set_limits(limits_);
    throw;
  }
  limits_ = next;
  places.set_limits(next.places(), next.byte_budget);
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
  pool_stats snapshot{.state = life.state(),
                      .core_threads = limits_.core_threads,
                      .max_threads = limits_.max_threads,
                      .queue_capacity = limits_.queue_capacity,
                      .places = limits_.places(),
                      .byte_budget = limits_.byte_budget,
                      .reserved = held.reserved,
                      .bytes = places.bytes_held(),
                      .uptime = now - born_};
  counters.report(lock, snapshot, held.accepted, held.unfinished);
  workers.report(snapshot);
  waiters.report(snapshot, now);
  runner.report(snapshot);
  return snapshot;
}

void pool_core::wait_idle() {
  require_other_thread("wait_idle");
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  if (queue.count().unfinished != 0) {
    ensure_workers(lock);  // In case the system has refused the last one.
    life.wait_idle(lock);
  }
}

// It answers here and now, even inside a callback: the destructor may be about to return.
void pool_core::shutdown() {
  const auto alive = shared_from_this();
  pool_lock lock(*this);
  life.advance_to(lock, pool_state::draining);
  ensure_workers(lock);  // In case the system has refused the last one.
  callback_queue due = answers.take_all();
  due.append(waiters.refuse_all(lock, admission::shut_down));
  lock.unlock();
  while (const auto next = due.pop()) {
    next->run();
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
  std::vector<task> unstarted;
  unstarted.reserve(queue.count().unfinished);  // Now, since a failure later would lose a task.
  while (!queue.empty()) {
    entry next;
    if (!queue.try_pop(next)) {
      port::yield();  // It is still being built.
      continue;
    }
    future_state* const state = task_access::state_of(next.work);
    if (state != nullptr ? state->withdraw(discard_reason::handed_back)
                         : static_cast<bool>(next.work)) {
      unstarted.push_back(std::move(next.work));
      counters.count(outcome::handed_back);
      places.release(next.metadata.weight);
    }
  }
  return unstarted;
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

void pool_core::prestart(pool_lock& lock) {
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
  if (workers.is_above_core() && !was_above_core) {
    idle.unpark_all(lock);  // They fell asleep with no deadline, and any of them may now retire.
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
  wake_worker(lock);
  try {
    while (needs_worker()) {
      start_worker(lock);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): it is counted, and the next task tries again.
  }
}

void pool_core::wake_worker(pool_lock& lock) noexcept {
  if (idle.all_asleep() && !queue.empty()) {
    idle.unpark_one(lock);
  }
}

// A child that runs on its parent's stack needs no thread.
bool pool_core::needs_worker() const noexcept {
  const std::uint32_t threshold = workers.grows_above();
  if (threshold == worker_set::never_grows) {
    return false;
  }
  const std::size_t unfinished = queue.count().unfinished;
  return unfinished > threshold + counters.children_running();
}

// The worker withdraws and then looks again, so a racing submitter is seen here, or itself sees
// that the pool has to grow.
bool pool_core::try_retire(pool_lock& lock) noexcept {
  workers.retire();
  publish_state(lock);
  if (needs_worker()) {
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
