#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <millrace/pool_stats.hpp>

#include "pool/intrusive_list.hpp"
#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// How a task ends.
enum class outcome {
  succeeded,
  failed,
  refused,
  cancelled,
  dropped,
  expired,
  handed_back,
  diverted
};

/// One worker's count of the tasks that it ran with success. Only that worker writes it, so
/// counting takes no locked instruction.
class worker_counter : public list_node<worker_counter> {
 public:
  void begin_task() noexcept { store(load() + 1); }
  void end_task(bool succeeded) noexcept { store(succeeded ? load() + 1 : load() - 1); }

  [[nodiscard]] std::uint64_t succeeded() const noexcept { return load() / 2; }

 private:
  friend class pool_counters;

  [[nodiscard]] std::uint64_t load() const noexcept {
    return progress_.load(std::memory_order_relaxed);
  }
  void store(std::uint64_t next) noexcept { progress_.store(next, std::memory_order_relaxed); }

  port::atomic<std::uint64_t> progress_{0};  // Twice the successes, plus one during a task.
};

/// A pool's accounts.
///
/// Invariant: each task that is offered is counted under one outcome, before its place is released.
/// So the counts can be relaxed: releasing the place, which follows, publishes them.
///
/// Thread safety: members that take a lock need the pool's. The others are safe.
class pool_counters {
 public:
  /// For a task that had a place.
  void count(outcome ended) noexcept { add(outcomes_[static_cast<std::size_t>(ended)]); }
  void count_without_place(outcome ended) noexcept;
  /// For a task that has left its place, and its count as accepted, to the next.
  void count_place_reused() noexcept { add(without_place_); }

  /// These bracket a task that has a place, and runs on the stack of another that waits for it.
  void begin_child() noexcept { children_running_.fetch_add(1); }
  void end_child() noexcept { children_running_.fetch_sub(1); }
  [[nodiscard]] std::size_t children_running() const noexcept { return children_running_.load(); }

  /// Time that a submitter waited for a place without parking.
  void count_spin(std::chrono::nanoseconds time) noexcept {
    add(nanoseconds_spun_, static_cast<std::uint64_t>(time.count()));
  }

  void add_worker(waking_lock& /*lock*/, worker_counter& added) noexcept {
    workers_.push_back(added);
  }
  void remove_worker(waking_lock& lock, worker_counter& removed) noexcept;

  /// `accepted` is the tasks that ever had a place, modulo 2^32, and `unfinished` those that still
  /// have one.
  void report(waking_lock& lock, pool_stats& into, std::uint32_t accepted,
              std::size_t unfinished) const noexcept;

 private:
  using counter = port::atomic<std::uint64_t>;

  static void add(counter& to, std::uint64_t more = 1) noexcept {
    to.fetch_add(more, std::memory_order_relaxed);
  }

  alignas(port::isolation)
      std::array<counter, static_cast<std::size_t>(outcome::diverted) + 1> outcomes_;
  counter without_place_{0};
  counter ran_in_caller_{0};
  counter nanoseconds_spun_{0};
  // Sequentially consistent, since the need for a thread depends on it.
  port::atomic<std::size_t> children_running_{0};

  intrusive_list<worker_counter> workers_;  // Guarded by the pool's lock.
};

}  // namespace millrace::detail
