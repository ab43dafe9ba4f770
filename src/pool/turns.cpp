#include "pool/turns.hpp"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <stdexcept>

#include "pool/nesting.hpp"
#include "pool/scheduling.hpp"
#include "pool/scope_exit.hpp"
#include "pool/task_scope.hpp"

namespace millrace::detail {
namespace {

using stages = scheduled_task::stages;

// Everything in this namespace requires the pool's lock, unless it takes that.

// Whether `task` can't get its turn in `key` while `blocked` of the key's running tasks wait.
bool is_stuck(const pool_core& pool, const key_state& key, const scheduled_task* task,
              std::size_t blocked) noexcept {
  const scheduled_task* const first = key.order.first();
  // That submitter may be beneath a blocked task, on the same stack.
  const bool needs_submitter =
      first != nullptr && first != task && first->stage == stages::in_caller;
  return blocked >= (needs_submitter ? 1 : pool.scheduled.keys.concurrency());
}

// How many of the tasks that may run at once in `key` the calling thread stands in the way of. One
// that is still in the key's order is in the way of all.
std::size_t held_by_this_thread(const pool_core& pool, const key_state& key) noexcept {
  std::size_t held = 0;
  task_scope::for_each_of(&pool, [&](pool_core& /*same*/, const scheduled_task& own) {
    if (own.key == &key) {
      held += own.is_linked() ? pool.scheduled.keys.concurrency() : 1;
    }
  });
  return held;
}

void block_own_keys(pool_core& pool, pool_lock& lock) noexcept {
  task_scope::for_each_of(&pool, [&](pool_core& /*same*/, const scheduled_task& own) {
    if (key_state* const key = own.key) {
      ++key->blocked;
      pool.turns.wake_if(lock, [&](const turn_waiters::sleeper& each) {
        return each.key == key && each.gives_up_if_stuck &&
               is_stuck(pool, *key, each.task, key->blocked);
      });
    }
  });
}

void unblock_own_keys(pool_core& pool) noexcept {
  task_scope::for_each_of(&pool, [](pool_core& /*same*/, const scheduled_task& own) {
    if (own.key != nullptr) {
      --own.key->blocked;
    }
  });
}

// One look at what stands between a task and its start, and the step that follows from it.
class turn {
 public:
  // `task` is null for a queued task that has neither key nor delay. `state` is null for one that
  // its submitter is to run.
  turn(pool_core& pool, pool_lock& lock, scheduled_task* task, future_state* state) noexcept
      : pool_(pool), lock_(lock), task_(task), state_(state) {}

  enum class result { look_again, started_in_caller, stuck };

  // It may let go of the lock.
  result step() {
    const port::time_point now = port::now();
    if (pool_.scheduled.next_due() <= now) {
      pool_.scheduled.release_due();
      pool_.ensure_workers(lock_);
    }
    const port::time_point opens = opens_at();
    if (now < opens) {
      return sleep_until(opens);
    }
    scheduled_task* const first = key() != nullptr ? key()->order.first() : task_;
    future_state* const claimable = first == task_ ? state_ : first->state.get();
    if (first == task_ && state_ == nullptr) {
      start(first, now);
      return result::started_in_caller;
    }
    if (claimable == nullptr || !pool_.is_own_thread() || !claimable->claim_queued()) {
      return first == task_ ? result::look_again : sleep_until(port::never);
    }
    if (now <= claimable->expiry()) {
      start(first, now);
    }
    lock_.unlock();
    nested_frame::run_child(pool_, *claimable);
    return result::look_again;
  }

 private:
  [[nodiscard]] key_state* key() const noexcept { return task_ != nullptr ? task_->key : nullptr; }

  [[nodiscard]] port::time_point opens_at() const noexcept {
    const scheduler& scheduled = pool_.scheduled;
    if (scheduled.is_stopped()) {
      return port::never;  // It is about to be handed back.
    }
    if (task_ != nullptr && task_->stage == stages::delayed) {
      return task_->due;
    }
    return key() != nullptr ? std::max(scheduled.opens_at(), scheduled.keys.opens_at(*key()))
                            : scheduled.opens_at();
  }

  void start(scheduled_task* first, port::time_point now) noexcept {
    pool_.scheduled.count_start(now);
    if (first != nullptr) {
      record_start(pool_, lock_, *first);
    }
  }

  // A submitter that holds up its pool must not wait for a task that may be waiting for it. A
  // parent has asked to wait, and gives up only where it is itself in the way.
  result sleep_until(port::time_point deadline) noexcept {
    turn_waiters::sleeper self;
    self.key = key();
    self.task = task_;
    if (key() != nullptr) {
      const std::size_t held = held_by_this_thread(pool_, *key());
      self.gives_up_if_stuck = held > 0 || (state_ == nullptr && pool_.is_own_thread());
      if (self.gives_up_if_stuck && is_stuck(pool_, *key(), task_, key()->blocked + held)) {
        return result::stuck;
      }
    }
    const bool waits_for_a_task = deadline == port::never;
    const bool is_submitter = state_ == nullptr;
    if (waits_for_a_task) {
      block_own_keys(pool_, lock_);
    }
    if (is_submitter) {
      pool_.waiters.begin_wait(port::now());
    }
    pool_.turns.add(self);
    lock_.unlock();
    self.park_until(deadline);
    lock_.lock();
    pool_.turns.remove(self);
    if (is_submitter) {
      pool_.waiters.end_wait(port::now());
    }
    if (waits_for_a_task) {
      unblock_own_keys(pool_);
    }
    return result::look_again;
  }

  pool_core& pool_;
  pool_lock& lock_;
  scheduled_task* const task_;
  future_state* const state_;
};

admission await_turn_in_caller(pool_core& pool, scheduled_task* task, pool_state gives_up_at) {
  for (;;) {
    pool_lock lock(pool);
    if (pool.life.state() >= gives_up_at) {
      return admission::shut_down;
    }
    const turn::result outcome = turn(pool, lock, task, nullptr).step();
    if (outcome != turn::result::look_again) {
      return outcome == turn::result::stuck ? admission::full : admission::accepted;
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
    if (turn(pool, lock, record, &awaited).step() == turn::result::stuck) {
      throw std::logic_error("millrace: a task of pool '" + pool.options.name +
                             "' would wait for ever for a later task of its own key");
    }
  }
}

admission run_in_caller_in_turn(pool_core& pool, task_factory factory, const task_key& key) {
  scheduled_task task;
  pool_lock lock(pool);
  if (key) {
    task.key = &pool.scheduled.keys.find_or_add(key);
    pool.scheduled.add_in_caller(task);
    pool.ensure_workers(lock);
  }
  lock.unlock();
  const scope_exit leave([&] {
    if (task.key != nullptr) {
      lock.lock();
      pool.scheduled.remove(task);
      pool.turns.wake(lock, task.key);
      pool.scheduled.keys.forget_if_unused(*task.key);
      pool.ensure_workers(lock);
    }
  });
  const admission verdict = await_turn_in_caller(pool, &task, pool_state::draining);
  if (verdict == admission::accepted) {
    // The key's later tasks hold places, so this thread, like a worker, must not wait for one.
    std::optional<current_pool> own;
    if (key) {
      own.emplace(&pool);
    }
    const task_scope scope(pool, &task);
    nested_frame::run_now(pool, factory.build());
  }
  return verdict;
}

bool await_rate(pool_core& pool, pool_state gives_up_at) {
  return !pool.queue.is_gated() ||
         await_turn_in_caller(pool, nullptr, gives_up_at) == admission::accepted;
}

// A pool in which this thread holds a key is alive.
blocking_scope::blocking_scope(const pool_core* pool) noexcept {
  task_scope::for_each_of(pool, [this](pool_core& same, const scheduled_task& own) {
    pool_ = own.key != nullptr ? &same : pool_;
  });
  if (pool_ != nullptr) {
    pool_lock lock(*pool_);
    block_own_keys(*pool_, lock);
  }
}

blocking_scope::~blocking_scope() {
  if (pool_ != nullptr) {
    const pool_lock lock(*pool_);
    unblock_own_keys(*pool_);
  }
}

}  // namespace millrace::detail
