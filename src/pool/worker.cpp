#include "pool/worker.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "pool/completion.hpp"
#include "pool/pool_core.hpp"
#include "pool/spinner.hpp"

namespace millrace::detail {
namespace {

// The time between looks for a task, after so many in a row. A worker that keeps up with a stream
// lets tasks gather: if it took each as it came, every cache line would cross between the CPUs
// several times. For one that gets them singly, the time is less than a look takes.
std::chrono::nanoseconds pace_after(std::uint64_t tasks) noexcept {
  constexpr std::chrono::nanoseconds for_each_task{16};
  return for_each_task * static_cast<int>(std::min<std::uint64_t>(tasks, 256));
}

class alignas(port::isolation) worker {
 public:
  explicit worker(pool_core& pool) : pool_(pool) {
    pool_lock lock(pool_);
    pool_.counters.add_worker(lock, counter_);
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
    for (entry next; !has_retired_ && (pool_.queue.try_pop(next) || find_task(next));) {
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

  // Each of the next three ends the task in `next`, and returns true if that has put another there.

  bool run_and_pop(entry& next) {
    const std::optional<claimed_task> claimed = claim_popped(next);
    if (!claimed) [[unlikely]] {
      return false;
    }
    if (next.metadata.is_timed()) [[unlikely]] {
      return expire_or_run_timed(*claimed);
    }
    return run_claimed(*claimed, [&] { return pool_.runner.run(*claimed); });
  }

  [[gnu::noinline]] bool expire_or_run_timed(claimed_task next) {
    const task_metadata& metadata = next.held.metadata;
    task_runner& runner = pool_.runner;
    if (metadata.can_expire && port::now() > runner.expiry_of(metadata)) {
      discard(pool_, next, discard_reason::expired);
      return false;
    }
    return run_claimed(next, [&] { return runner.run_timed(next); });
  }

  template <class Run>
  bool run_claimed(claimed_task next, Run run_task) {
    bool popped = false;
    counter_.begin_task();
    run_to_end(pool_, next, run_task, [&](bool succeeded) {
      counter_.end_task(succeeded);
      if (succeeded) [[likely]] {
        complete(pool_, next, [&] { popped = release_and_pop(next.held); });
      } else {
        finish(pool_, next, outcome::failed);
      }
    });
    return popped;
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

  // False if the worker has retired instead.
  [[gnu::noinline]] bool find_task(entry& next) noexcept {
    std::optional<port::time_point> idle_since;
    pool_.idle.start_searching();
    while (!spin_for_task(next)) {
      park(idle_since);
      if (has_retired_) {
        return false;
      }
      if (pool_.queue.try_pop(next)) {
        break;
      }
    }
    if (pool_.idle.stop_searching() && !pool_.queue.empty()) {
      pool_lock lock(pool_);
      pool_.wake_worker(lock);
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
    const bool has_expired = deadline != port::never && port::now() >= deadline;
    has_retired_ = is_unneeded(has_expired) && pool_.try_retire(lock);
    if (has_retired_) {
      return;
    }
    if (has_expired) {
      deadline = port::now() + recheck_interval;  // A task is on its way.
    }

    pool_.idle.add_sleeper(lock, sleeper_);
    if (!pool_.queue.empty()) {
      if (pool_.queue.can_pop() || pool_.queue.empty()) {
        pool_.idle.unpark(lock, sleeper_);
        return;
      }
      // The task is still being built. Its submitter looks for sleepers just before it publishes,
      // and may have looked already, so we can't count on being woken.
      deadline = std::min(deadline, port::now() + recheck_interval);
    }
    lock.unlock();
    if (!sleeper_.park_until(deadline)) {
      lock.lock();
      pool_.idle.unpark(lock, sleeper_);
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

  [[nodiscard]] bool is_unneeded(bool has_expired) const noexcept {
    return pool_.workers.has_surplus() || (has_expired && pool_.queue.empty()) ||
           (!pool_.life.is_running() && pool_.queue.count().unfinished == 0);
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
