#include "pool/turns.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>

#include "pool/nesting.hpp"
#include "pool/scheduling.hpp"
#include "pool/scope_exit.hpp"

namespace millrace::detail {
namespace {

[[noreturn]] void throw_deadlock(const pool_core& pool, const char* awaited) {
  throw std::logic_error("millrace: a task of pool '" + pool.options.name +
                         "' would wait for ever for " + awaited);
}

// One look, under the pool's lock, at what stands between a task and its start.
class turn {
 public:
  // `task` is null for one that has neither key nor delay.
  turn(pool_core& pool, pool_lock& lock, scheduled_task* task) noexcept
      : pool_(pool), lock_(lock), task_(task), key_(task != nullptr ? task->key : nullptr) {
    if (pool_.scheduled.next_due() <= now_) {
      pool_.scheduled.release_due();
      pool_.ensure_workers(lock_);
    }
  }

  [[nodiscard]] bool has_come() const noexcept { return opens_at() <= now_ && first() == task_; }

  void start(scheduled_task* started) noexcept {
    pool_.scheduled.count_start(now_);
    if (started != nullptr) {
      record_start(pool_, lock_, *started);
    }
  }

  // Lets go of the lock to run a task, unless somebody else has it.
  void try_run(future_state& unstarted) {
    if (!unstarted.claim_queued()) {
      return;
    }
    if (now_ <= unstarted.expiry()) {
      start(unstarted.record());
    }
    lock_.unlock();
    nested_frame::run_child(pool_, unstarted);
  }

  // Runs the task that is ahead, or sleeps until something changes. False if nothing ever will.
  [[nodiscard]] bool draw_nearer() {
    if (now_ < opens_at()) {
      return sleep_until(opens_at());
    }
    future_state* const ahead = first()->state.get();
    if (ahead == nullptr || ahead->is_claimed() || !pool_.is_own_thread()) {
      return sleep_until(port::never);
    }
    // On this stack it could not wait for what lies beneath it, so an idle worker goes first.
    constexpr std::chrono::milliseconds before_looking_again{1};
    if (first()->stage == scheduled_task::stages::queued && !pool_.idle.none(lock_)) {
      return sleep_until(now_ + before_looking_again);
    }
    try_run(*ahead);
    return true;
  }

 private:
  [[nodiscard]] scheduled_task* first() const noexcept {
    return key_ != nullptr ? key_->order.first() : task_;
  }

  [[nodiscard]] bool is_at(scheduled_task::stages stage) const noexcept {
    return task_ != nullptr && task_->stage == stage;
  }

  [[nodiscard]] port::time_point opens_at() const noexcept {
    const scheduler& scheduled = pool_.scheduled;
    if (scheduled.is_stopped()) {
      return port::never;  // It is about to be handed back.
    }
    if (is_at(scheduled_task::stages::delayed)) {
      return task_->due;
    }
    // The key has let a queued task go already, under limits that may since have been lowered.
    return key_ == nullptr || first()->stage == scheduled_task::stages::queued
               ? scheduled.opens_at()
               : std::max(scheduled.opens_at(), scheduled.keys.opens_at(*key_));
  }

  bool sleep_until(port::time_point deadline) noexcept {
    task_waiter self;
    self.key = key_;
    self.task = task_;
    self.is_submitter = is_at(scheduled_task::stages::in_caller);
    self.has_deadline = deadline != port::never;
    if (!pool_.task_waiters.add(lock_, self, pool_.scheduled.keys.concurrency())) {
      return false;
    }
    if (self.is_submitter) {
      pool_.waiters.begin_wait(port::now());
    }
    lock_.unlock();
    self.park_until(deadline);
    lock_.lock();
    pool_.task_waiters.remove(self);
    if (self.is_submitter) {
      pool_.waiters.end_wait(port::now());
    }
    return !self.must_give_up;
  }

  pool_core& pool_;
  pool_lock& lock_;
  scheduled_task* const task_;
  key_state* const key_;
  const port::time_point now_ = port::now();
};

admission start_in_caller(pool_core& pool, scheduled_task& task, pool_state gives_up_at,
                          const std::stop_token& stop) {
  const port::stop_callback on_stop(stop, [&] {
    pool_lock lock(pool);
    pool.task_waiters.wake(lock, task.key);
  });
  for (;;) {
    pool_lock lock(pool);
    if (pool.life.state() >= gives_up_at || stop.stop_requested()) {
      return stop.stop_requested() ? admission::cancelled : admission::shut_down;
    }
    turn next(pool, lock, &task);
    if (next.has_come()) {
      next.start(&task);
      return admission::accepted;
    }
    if (!next.draw_nearer()) {
      return admission::full;
    }
  }
}

}  // namespace

void run_child_in_turn(pool_core& pool, future_state& awaited) {
  nested_frame::require_depth();
  for (;;) {
    pool_lock lock(pool);
    scheduled_task* const record = awaited.record();
    if (!awaited.is_queued_in(pool)) {
      return;
    }
    turn next(pool, lock, record);
    if (next.has_come()) {
      next.try_run(awaited);
    } else if (!next.draw_nearer()) {
      throw_deadlock(pool, "a later task of its own key, or of a key that waits for it");
    }
  }
}

admission run_in_caller_in_turn(pool_core& pool, task_factory factory, const task_key& key,
                                const std::stop_token& stop) {
  scheduled_task task;
  if (key) {
    pool_lock lock(pool);
    task.key = &pool.scheduled.keys.find_or_add(key);
    pool.scheduled.add_in_caller(task);
    pool.ensure_workers(lock);
  }
  const scope_exit leave_key([&] {
    if (task.key != nullptr) {
      pool_lock lock(pool);
      pool.scheduled.remove(task);
      pool.task_waiters.wake(lock, task.key);
      pool.scheduled.keys.forget_if_unused(*task.key);
      pool.ensure_workers(lock);
    }
  });
  const task_scope holding(&task, nullptr);
  const admission verdict = start_in_caller(pool, task, pool_state::draining, stop);
  if (verdict == admission::accepted) {
    // The key's later tasks hold places, so this thread, like a worker, must not wait for one.
    std::optional<current_pool> own;
    if (key) {
      own.emplace(&pool);
    }
    nested_frame::run_now(pool, factory.build());
  }
  return verdict;
}

bool await_rate(pool_core& pool, pool_state gives_up_at) {
  if (!pool.queue.is_gated()) {
    return true;
  }
  scheduled_task task;
  return start_in_caller(pool, task, gives_up_at, {}) == admission::accepted;
}

awaiting_scope::awaiting_scope(pool_core& pool, const future_state& awaited) : pool_(pool) {
  self_.awaited = &awaited;
  pool_lock lock(pool_);
  if (!pool_.task_waiters.add(lock, self_, pool_.scheduled.keys.concurrency())) {
    throw_deadlock(pool_, "a task that waits for it, or for a later task of its own key");
  }
}

awaiting_scope::~awaiting_scope() {
  const pool_lock lock(pool_);
  pool_.task_waiters.remove(self_);
}

}  // namespace millrace::detail
