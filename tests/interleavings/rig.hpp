#pragma once

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include <millrace/thread_pool.hpp>

#include "port/port.hpp"

namespace millrace::sim {

/// One task of a scenario, and what became of it.
struct task_record {
  std::function<void(const std::stop_token&)> body{};
  task_options options{};

  std::optional<admission> answer{};     ///< Set once the call that offered it has returned.
  future<void> result{};                 ///< Valid if it was submitted.
  std::optional<std::size_t> started{};  ///< How many tasks started before it.
  port::time_point due{};                ///< It must not start sooner.
  std::size_t offered_at = 0;            ///< These two count calls begun and ended.
  std::size_t answered_at = 0;
  bool finished = false;
  bool cancelled = false;
  int copies = 0;  ///< Callables that stand for it, and have not been destroyed.
};

/// A pool, with a ledger of its own of every task, against which it checks the pool's promises.
///
/// A scenario sets the stage, calls race, looks at the outcome, and calls finish. Tasks go to the
/// pool through the rig, from any thread; race and finish are for the scenario's thread.
class rig {
 public:
  /// The keep-alive, and any other time limit of a scenario.
  static constexpr std::chrono::minutes period{1};

  explicit rig(pool_options options);

  thread_pool* operator->() const noexcept { return pool_.get(); }
  thread_pool& operator*() const noexcept { return *pool_; }

  task_record& quick(task_options options = {});
  /// A task that keeps its worker until release.
  task_record& held(task_options options = {});
  task_record& doing(std::function<void(const std::stop_token&)> body, task_options options = {});
  void release() { released_.set(); }

  // Each notes a refusal, rather than throw it, and returns `work`.
  task_record& post(task_record& work);
  task_record& submit(task_record& work);
  task_record& try_post(task_record& work);
  task_record& try_post(task_record& work, interval limit);
  task_record& try_post(task_record& work, const std::stop_token& stop);
  task_record& post_with(permit place, task_record& work);
  /// Offers a callable that throws while the pool moves it in.
  void post_unmovable();

  void cancel(task_record& work);
  void resize(const pool_limits& change);
  /// Destroys the tasks that are handed back.
  void shutdown_now();
  void destroy_pool() { pool_.reset(); }

  /// Each lets the threads come to rest, and checks all that must hold then. Only race explores.
  void race(std::initializer_list<std::function<void()>> racers);
  void settle();
  /// Moves the clock, and settles.
  void pass(std::chrono::nanoseconds time);

  /// Releases the held tasks, checks that everything has ended as it should, and destroys the
  /// pool.
  void finish();

 private:
  class recorded_callable;

  template <class Offer>
  task_record& offer(task_record& work, Offer to_pool);
  void run(task_record& work, const std::stop_token& stop);
  void check_turn(const task_record& starting) const;
  void check_at_rest();
  void check_places(const pool_stats& now) const;
  void check_threads(const pool_stats& now) const;
  void check_counters(const pool_stats& last) const;
  void check_endings();

  const growth_order growth_;
  const bool retries_;
  const bool runs_in_caller_;
  std::size_t max_threads_;
  std::size_t queue_capacity_;
  std::size_t most_places_ = max_threads_ + queue_capacity_;
  std::size_t most_of_a_key_;  // That may run at once.
  std::size_t calls_ = 0;
  event released_;
  std::deque<task_record> records_;
  std::size_t starts_ = 0;
  std::size_t discards_ = 0;
  std::size_t handed_back_ = 0;
  std::size_t busy_workers_ = 0;
  std::size_t live_workers_ = 0;
  std::unique_ptr<thread_pool> pool_;
};

/// request_stop, as a step.
void request_stop(std::stop_source& source, site where = site::current());

/// Blocks until a stop is requested.
void await_stop(const std::stop_token& stop);

}  // namespace millrace::sim
