#pragma once

#include <cstdint>

#include "pool/intrusive_list.hpp"
#include "pool/parker.hpp"
#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// The workers that have no task: those that search, which means awake and looking, and those that
/// sleep.
///
/// Invariant: at most one wake-up is in flight. Nobody is woken while a worker searches, and a
/// woken worker counts as searching at once. So a burst costs few system calls, and the last
/// searcher to stop must wake the next.
///
/// Thread safety: members that take a lock need the pool's. The others are safe.
class idle_workers {
 public:
  struct sleeper : list_node<sleeper>, parker {};

  [[nodiscard]] std::int32_t searchers() const noexcept { return searching_.load(); }

  /// Whether a new task would go unnoticed.
  [[nodiscard]] bool all_asleep() const noexcept {
    return sleeping_.load() > 0 && searching_.load() == 0;
  }

  /// Whether every worker has a task. One that has been started and has not yet arrived has none.
  [[nodiscard]] bool none(waking_lock& /*lock*/) const noexcept {
    return starting_ == 0 && sleeping_.load() == 0 && searching_.load() == 0;
  }
  void expect_worker(waking_lock& /*lock*/) noexcept { ++starting_; }
  void worker_arrived(waking_lock& /*lock*/) noexcept { --starting_; }

  void start_searching() noexcept { searching_.fetch_add(1); }

  /// True if the caller was the last searcher and others sleep. It then answers for any task that
  /// came while it searched.
  bool stop_searching() noexcept { return searching_.fetch_sub(1) == 1 && sleeping_.load() > 0; }

  /// Whoever queues a task after this sees a sleeper, so the caller must take one last look at the
  /// queue before it parks.
  void add_sleeper(waking_lock& /*lock*/, sleeper& added) noexcept {
    added.reset();
    sleepers_.push_back(added);
    sleeping_.fetch_add(1);
  }

  /// Whether a sleeper should wake by itself for a task that can start at `time`, which is sooner
  /// than if the timer thread had to wake first. One is enough.
  [[nodiscard]] bool try_keep_time(waking_lock& /*lock*/, const sleeper& added,
                                   port::time_point time) noexcept {
    if (timekeeper_ != nullptr && time >= kept_time_) {
      return false;
    }
    timekeeper_ = &added;
    kept_time_ = time;
    return true;
  }

  /// Turns a sleeper into a searcher. Does nothing to a worker that is awake.
  void unpark(waking_lock& lock, sleeper& chosen) noexcept {
    if (chosen.is_linked()) {
      sleepers_.erase(chosen);
      timekeeper_ = timekeeper_ != &chosen ? timekeeper_ : nullptr;
      searching_.fetch_add(1);
      sleeping_.fetch_sub(1);
      chosen.unpark(lock);
    }
  }

  /// The last to fall asleep goes first, so that under a light load the rest can retire.
  void unpark_one(waking_lock& lock) noexcept {
    if (!sleepers_.empty() && searching_.load() == 0) {
      unpark(lock, *sleepers_.last());
    }
  }

  void unpark_all(waking_lock& lock) noexcept {
    while (!sleepers_.empty()) {
      unpark(lock, *sleepers_.last());
    }
  }

 private:
  // Sequentially consistent. A worker changes these and then reads the queue's tail; a submitter
  // moves the tail and then reads these.
  alignas(port::isolation) port::atomic<std::int32_t> searching_{0};
  port::atomic<std::int32_t> sleeping_{0};

  // Guarded by the pool's lock.
  intrusive_list<sleeper> sleepers_;
  std::int32_t starting_ = 0;
  const sleeper* timekeeper_ = nullptr;
  port::time_point kept_time_;
};

}  // namespace millrace::detail
