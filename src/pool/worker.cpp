#include "pool/worker.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "pool/completion.hpp"
#include "pool/pool_core.hpp"
#include "pool/spinner.hpp"
#include "pool/task_scope.hpp"

namespace millrace::detail {
namespace {

// The time between looks for a task, after so many in a row. A worker that keeps up with a stream
// lets tasks gather: if it took each as it came, every cache line would cross between the CPUs
// several times. For one that gets them singly, the time is less than a look takes.
std::chrono::nanoseconds pace_after(std::uint64_t tasks) noexcept {
  constexpr std::chrono::nanoseconds for_each_task{16};
  return for_each_task * static_cast<int>(std::min<std::uint64_t>(tasks, 256));
}

constexpr auto complete_plain = [](pool_core& pool, claimed_task ended, auto release) {
  complete(pool, ended, release);
};

class alignas(port::isolation) worker {
 public:
  explicit worker(pool_core& pool) : pool_(pool) {
    pool_lock lock(pool_);
    pool_.counters.add_worker(lock, counter_);
    pool_.idle.worker_arrived(lock);
    lock.unlock();
    pool_.runner.call(pool_.options.hooks.on_thread_start);
  }

  worker(const worker&) = delete;
  worker& operator=(const worker&) = delete;

  ~worker() {
    pool_lock lock(pool_);
    pool_.counters.remove_worker(lock, counter_);
    if (!has_retired_) {  // A task has ended the thread.
      pool_.workers.retire();
      pool_.ensure_workers(lock);
    }
    lock.unlock();
    pool_.runner.call(pool_.options.hooks.on_thread_stop);
  }

  // The fast path is flattened into this loop, and is left through members marked noinline.
  [[gnu::flatten]] void run() {
    entry next;
    const task_scope holding(next);
    while (!has_retired_ && (pool_.queue.try_pop(next) || find_task(next))) {
      while (run_and_pop(next)) {
      }
      if (pool_.places.is_watched()) [[unlikely]] {
        serve_or_retire();
      }
    }
  }

 private:
  // How long a worker sleeps while a task is on its way into the queue.
  static constexpr std::chrono::milliseconds recheck_interval{1};

  // Each of the next five ends the task in `next`, and returns true if that has put another there.

  bool run_and_pop(entry& next) {
    // A copy of its own, so that a posted task pays nothing for those that have a state.
    if (task_access::state_of(next.work) == nullptr && next.work && !next.metadata.is_timed())
        [[likely]] {
      return run_plain({next, nullptr});
    }
    const std::optional<claimed_task> claimed = claim_popped(next);
    if (!claimed) [[unlikely]] {
      return false;
    }
    if (next.metadata.is_timed() || claimed->record() != nullptr) [[unlikely]] {
      return expire_or_run_with_care(*claimed);
    }
    return run_plain(*claimed);
  }

  bool run_plain(claimed_task next) {
    return run_claimed(next, [&] { return pool_.runner.run_untimed(next); }, complete_plain);
  }

  [[gnu::noinline]] bool expire_or_run_with_care(claimed_task next) {
    if (has_expired(next.held.metadata)) {
      discard(pool_, next, discard_reason::expired);
      return false;
    }
    return next.record() != nullptr
               ? run_scheduled(next)
               : run_claimed(next, [&] { return pool_.runner.run_timed(next); }, complete_plain);
  }

  [[gnu::noinline, gnu::flatten, gnu::hot]] bool run_scheduled(claimed_task next) {
    scheduled_task& record = *next.record();
    if (record.key != nullptr && pool_.scheduled.records_starts()) {
      pool_lock lock(pool_);
      record_start(pool_, lock, record);
    }
    const auto run_task = [&] {
      const task_scope holding(&record, nullptr);
      return pool_.runner.run_timed(next);
    };
    return run_claimed(next, run_task, [](pool_core& pool, claimed_task ended, auto release) {
      complete_scheduled(pool, ended, successor::this_worker, release);
    });
  }

  template <class Run, class Complete>
  bool run_claimed(claimed_task next, Run run_task, Complete complete_task) {
    bool popped = false;
    counter_.begin_task();
    run_to_end(pool_, next, run_task, [&](bool succeeded) {
      counter_.end_task(succeeded);
      if (succeeded) [[likely]] {
        complete_task(pool_, next, [&] { popped = release_and_pop(next.held); });
      } else {
        finish(pool_, next, outcome::failed);
      }
    });
    return popped;
  }

  [[nodiscard]] bool has_expired(const task_metadata& metadata) const noexcept {
    return metadata.can_expire && port::now() > pool_.runner.expiry_of(metadata);
  }

  bool release_and_pop(entry& next) noexcept {
    pool_.places.release_bytes(next.metadata.weight);
    if (pool_.queue.try_pop_and_release(next)) [[likely]] {
      return true;
    }
    pool_.places.release(0);
    return false;
  }

  [[gnu::noinline]] void serve_or_retire() noexcept {
    pool_lock lock(pool_);
    pool_.serve_waiters(lock);
    has_retired_ = pool_.workers.has_surplus() && pool_.try_retire(lock);
  }

  // False if the worker has retired instead. What it leaves in `next` may be a tombstone.
  [[gnu::noinline]] bool find_task(entry& next) {
    std::optional<port::time_point> idle_since;
    pool_.idle.start_searching();
    do {
      if (pool_.queue.is_gated()) {
        if (run_at_rate(next)) {
          return true;
        }
      } else if (spin_for_task(next)) {
        break;
      }
      park(idle_since);
      if (has_retired_) {
        return false;
      }
    } while (!pool_.queue.try_pop(next));
    // If a rate has just been set, the pool may not have grown because this worker looked idle.
    if ((pool_.idle.stop_searching() || pool_.queue.is_gated()) && !pool_.queue.empty()) {
      pool_lock lock(pool_);
      pool_.ensure_workers(lock);
    }
    return true;
  }

  // True if that has ended the search. `next` is then empty, or the task after. It claims under the
  // lock, or a parent could take the task for one that still waits, and sleep until the next start.
  bool run_at_rate(entry& next) {
    pool_lock lock(pool_);
    if (port::now() < pool_.scheduled.opens_at() || !pool_.queue.try_pop_past_gate(next)) {
      return false;
    }
    const std::optional<claimed_task> claimed = try_claim_popped(next);
    if (claimed && !has_expired(next.metadata)) {
      pool_.scheduled.count_start(port::now());
    }
    pool_.idle.stop_searching();
    pool_.ensure_workers(lock);
    lock.unlock();
    if (claimed) {
      expire_or_run_with_care(*claimed);
    }
    return true;
  }

  bool spin_for_task(entry& next) noexcept {
    // One to take the next task, and one to stay behind, so that the first need not wake anybody.
    constexpr std::int32_t most_spinners = 2;
    const std::uint64_t done = counter_.succeeded();
    const std::uint64_t in_a_row = done - std::exchange(done_at_last_spin_, done);
    if (pool_.idle.searchers() > most_spinners || !spinner_.should_spin()) {
      return false;
    }
    run_queue& queue = pool_.queue;
    std::uint32_t head = queue.head();
    const auto poll = [&] {
      return queue.try_pop(next) ? poll_result::done : poll_progress(head, queue.head());
    };
    // No time was lost if others took the tasks. It probably went to their submitter.
    const auto others_took_tasks = [&] { return queue.head() != head; };
    return spinner_.spin({.pace = pace_after(in_a_row)}, poll, others_took_tasks);
  }

  // Turns a searcher into a sleeper until there may be work, and back, unless it retires.
  void park(std::optional<port::time_point>& idle_since) noexcept {
    pool_lock lock(pool_);
    pool_.idle.stop_searching();
    port::time_point deadline = keep_alive_deadline(idle_since);
    const bool is_overdue = deadline != port::never && port::now() >= deadline;
    has_retired_ = is_unneeded(lock, is_overdue) && pool_.try_retire(lock);
    if (has_retired_) {
      return;
    }
    if (is_overdue) {
      deadline = port::now() + recheck_interval;  // A task is on its way.
    }

    pool_.idle.add_sleeper(lock, sleeper_);
    const bool has_work = pool_.has_work(lock);
    if (has_work) {
      if (pool_.queue.can_pop() || pool_.queue.empty()) {
        pool_.idle.unpark(lock, sleeper_);
        return;
      }
      // The task is still being built. Its submitter looks for sleepers just before it publishes,
      // and may have looked already, so we can't count on being woken.
      deadline = std::min(deadline, port::now() + recheck_interval);
    }
    const port::time_point next_start = pool_.next_start();
    const bool keeps_time = !has_work && next_start < deadline && spinner_.has_other_cpus() &&
                            pool_.idle.try_keep_time(lock, sleeper_, next_start);
    lock.unlock();
    if (!(keeps_time ? sleeper_.park_until_exactly(next_start) : sleeper_.park_until(deadline))) {
      lock.lock();
      pool_.idle.unpark(lock, sleeper_);
      pool_.scheduled.release_due();
      pool_.ensure_workers(lock);
    }
  }

  // The next two require the pool's lock.
  port::time_point keep_alive_deadline(std::optional<port::time_point>& idle_since) const noexcept {
    if (!pool_.life.is_running() || !pool_.workers.is_above_core()) {
      return port::never;
    }
    if (!idle_since) {
      idle_since = port::now();
    }
    return pool_.workers.keep_alive().after(*idle_since);
  }

  [[nodiscard]] bool is_unneeded(pool_lock& lock, bool is_overdue) const noexcept {
    return pool_.workers.has_surplus() || (is_overdue && !pool_.has_work(lock)) ||
           pool_.is_drained();
  }

  pool_core& pool_;
  worker_counter counter_;
  idle_workers::sleeper sleeper_;
  spinner spinner_;
  std::uint64_t done_at_last_spin_ = 0;
  bool has_retired_ = false;
};

}  // namespace

void worker_main(pool_core& pool) {
  worker(pool).run();
}

}  // namespace millrace::detail
