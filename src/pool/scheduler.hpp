#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <millrace/pool_stats.hpp>

#include "pool/key_table.hpp"
#include "pool/rate_limiter.hpp"
#include "pool/run_queue.hpp"
#include "pool/scheduled_task.hpp"
#include "pool/timer_queue.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// Holds accepted tasks back from the run queue until their time, their key and its rate let them
/// go. It also keeps the pool's own rate, which workers consult as they take from that queue.
///
/// Invariants: at most one task of a key is in the run queue, and that is its oldest unstarted one.
/// So no order of the queue can reorder a key, and keys take turns. A rate counts a task as it
/// starts, so tasks that gather while no thread is free can't start in a rush.
///
/// Thread safety: guarded by the pool's lock, unless a member says otherwise.
class scheduler {
 public:
  /// Only with `compares_ages` does claim_oldest know a scheduled task's age among the others.
  scheduler(run_queue& queue, bool compares_ages) noexcept
      : queue_(queue), compares_ages_(compares_ages) {}

  /// Requires limits that are complete. False if those on keys are the ones in force.
  bool set_limits(const rate_limit& rate, const key_limits& per_key) noexcept;

  /// These bracket the building of a task, which a shutdown must wait for. The first needs no lock.
  void begin_arrival() noexcept { arrivals_begun_.fetch_add(1); }
  void end_arrival() noexcept { ++arrivals_ended_; }
  [[nodiscard]] std::size_t arriving() const noexcept {
    return arrivals_begun_.load() - arrivals_ended_;
  }

  /// Whether per_key.places is a limit. Needs no lock.
  [[nodiscard]] bool limits_places_of_keys() const noexcept { return limits_places_.load(); }

  /// For task_runner::describe.
  std::uint32_t next_serial() noexcept { return serial_++; }
  /// Makes room for the next add.
  void reserve();
  /// Takes a task that has a place, in the pool and in its key.
  void add(scheduled_task& added) noexcept;
  /// Gives a task that its submitter will run a turn in its key.
  void add_in_caller(scheduled_task& added) noexcept;

  /// Whether `start` must be called for a task with a key. If not, its key runs one task at a time,
  /// and that stays first in the order until it ends. Needs no lock.
  [[nodiscard]] bool records_starts() const noexcept { return records_starts_.load(); }
  /// For a task that is claimed, and first in its key if it has one. A second call does nothing.
  void start(scheduled_task& started) noexcept;

  /// For a task that has ended or never will start. It keeps its places.
  void remove(scheduled_task& removed) noexcept;

  /// When release_due next has something to do.
  [[nodiscard]] port::time_point next_due() const noexcept {
    return is_stopped_ ? port::never : std::min(delays_.next_due(), rate_waits_.next_due());
  }
  void release_due() noexcept {
    if (next_due() != port::never) {
      release_due(port::now());
    }
  }

  [[nodiscard]] start_rate rate() const noexcept { return rate_; }
  [[nodiscard]] rate_limiter starts() const noexcept { return starts_; }
  /// When the pool's rate lets the next task start.
  [[nodiscard]] port::time_point opens_at() const noexcept { return starts_.opens_at(rate_); }
  /// The same, but later where waking for several starts at once loses none.
  [[nodiscard]] port::time_point worth_waking_at() const noexcept;
  void count_start(port::time_point now) noexcept { starts_.count_start(rate_, now); }

  /// Each claims a task that is to be discarded, or returns null. A periodic task would keep its
  /// place, so the first two pass it over. The first finds none if the run queue has an older one.
  future_state* claim_oldest() noexcept;
  static future_state* claim_oldest_of(const key_state& key) noexcept;
  future_state* claim_delayed() noexcept;

  /// Releases nothing from now on.
  void stop() noexcept { is_stopped_ = true; }
  [[nodiscard]] bool is_stopped() const noexcept { return is_stopped_; }
  /// After stop, moves the next waiting task to an empty entry. Its record stays.
  bool take_waiting(entry& into) noexcept;

  /// Tasks that have a place but no ticket for the run queue.
  [[nodiscard]] std::size_t waiting() const noexcept { return waiting_; }
  /// Of those, the runs of periodic tasks that are not due.
  [[nodiscard]] std::size_t periodic_waiting() const noexcept { return periodic_waiting_; }

  /// Requires `queued`.
  void report(pool_stats& into, port::time_point now) noexcept;

  key_table keys;
  /// What the run queue has thrown out. Destroying it may destroy a result, so not under the lock.
  std::vector<task> tombstones;

 private:
  using stages = scheduled_task::stages;

  [[gnu::noinline]] void release_due(port::time_point now) noexcept;
  void make_due(scheduled_task& due) noexcept;
  void release_first(key_state& key) noexcept;
  void release(scheduled_task& ready) noexcept;
  void stop_waiting(scheduled_task& task) noexcept;
  void leave_orders(scheduled_task& task) noexcept;

  run_queue& queue_;
  const bool compares_ages_;
  bool is_stopped_ = false;

  start_rate rate_;
  rate_limiter starts_;
  std::size_t records_ = 0;  // Those with a place. Each timer queue has room for them all.
  timer_queue<scheduled_task> delays_;
  timer_queue<scheduled_task> rate_waits_;
  intrusive_list<scheduled_task::age_node> by_age_;  // Those that are due, with no start recorded.

  std::size_t waiting_ = 0;
  std::size_t periodic_waiting_ = 0;

  std::uint32_t serial_ = 0;
  std::size_t arrivals_ended_ = 0;
  // Sequentially consistent. A submitter raises this and then reads the slow_path flag; a shutdown
  // sets that flag and then reads this.
  port::atomic<std::size_t> arrivals_begun_{0};
  // A worker claims a task and then reads this; set_limits sets this and then looks for claims.
  port::atomic<bool> records_starts_{false};
  port::atomic<bool> limits_places_{false};  // A post that races with a resize may miss it.
};

}  // namespace millrace::detail
