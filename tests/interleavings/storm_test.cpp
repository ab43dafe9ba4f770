// Larger scenarios: several threads do everything at once, to pools of every kind.

#include <cstddef>
#include <random>
#include <stop_token>
#include <utility>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

enum class controls { none, keys_rates_and_time };

/// A thread's random share of a storm. The seed decides what it does, and the schedule when.
class random_caller {
 public:
  random_caller(rig& pool, std::stop_source& stop, controls used, unsigned seed)
      : pool_(pool), stop_(stop), used_(used), random_(seed) {}

  void operator()() {
    for (int move = 0; move < 5; ++move) {
      make_a_move();
    }
  }

 private:
  std::size_t below(std::size_t limit) { return (random_() >> 8U) % limit; }

  task_options any_options() {
    task_options options{.weight = below(4) == 0 ? 1 + below(6) : 0,
                         .priority = static_cast<int>(below(3))};
    if (used_ != controls::none) {
      options.key = below(4) == 0 ? task_key() : task_key(below(2));
      options.delay = below(5) == 0 ? interval(rig::period) : interval();
    }
    return options;
  }

  // A parent has no key, since two that wait for each other's keys would deadlock.
  task_record& any_task() {
    if (below(8) == 0) {
      const task_options child = used_ == controls::none ? task_options() : any_options();
      return pool_.doing([&pool = pool_, child](auto&) { await(pool.submit(pool.quick(child))); });
    }
    return below(5) == 0 ? pool_.held(any_options()) : pool_.quick(any_options());
  }

  pool_limits any_limits() {
    const std::size_t threads = 1 + below(4);
    pool_limits change{
        .core_threads = below(threads + 1), .max_threads = threads, .queue_capacity = below(5)};
    if (used_ != controls::none) {
      change.rate = any_rate();
      change.per_key = {1 + (below(4) / 3), below(2) == 0 ? unbounded : 1 + below(3), any_rate()};
    }
    return change;
  }

  rate_limit any_rate() {
    return {.starts = below(2) == 0 ? unbounded : 1, .per = rig::period, .burst = 1 + below(3)};
  }

  static void await(const task_record& work) {
    if (work.result.valid()) {
      work.result.wait();
    }
  }

  void make_a_move() {
    switch (below(14)) {
      case 0:
        return await(pool_.submit(any_task()));
      case 1:
      case 2:
        return pool_.cancel(pool_.submit(any_task()));
      case 3:
        pool_.try_post(any_task());
        return;
      case 4:
        pool_.try_post(any_task(), rig::period);
        return;
      case 5:
        pool_.try_post(any_task(), stop_.get_token());
        return;
      case 6: {
        task_record& work = any_task();
        if (permit place = pool_->try_reserve(work.options); place && below(2) == 0) {
          pool_.post_with(std::move(place), work);
        }
        return;
      }
      case 7: {
        task_record& work = any_task();
        return pool_->async_reserve(
            [&pool = pool_, &work](permit place) {
              if (place) {
                pool.post_with(std::move(place), work);
              }
            },
            stop_.get_token(), work.options);
      }
      case 8:
        return pool_.resize(any_limits());
      case 9:
        return below(3) == 0 ? request_stop(stop_) : advance(rig::period);
      default:
        pool_.post(any_task());
    }
  }

  rig& pool_;
  std::stop_source& stop_;
  controls used_;
  std::minstd_rand random_;
};

void check_storm(const pool_options& options, controls used, void (*disturb)(rig&)) {
  check_randomly([&] {
    rig pool(options);
    std::stop_source stop;
    const auto next_caller = [&] { return random_caller(pool, stop, used, draw()); };
    pool.race({next_caller(), next_caller(), next_caller()});
    pool.race({next_caller(), next_caller(), [&] { disturb(pool); }});
    pool.race({[&] { pool.release(); }});
    pool.finish();
  });
}

void check_storm(pool_options options, void (*disturb)(rig&) = [](rig&) {}) {
  check_storm(options, controls::none, disturb);
  options.queue_capacity = 3;
  options.per_key.places = 3;
  check_storm(options, controls::keys_rates_and_time, disturb);
}

pool_options small_pool() {
  return {.core_threads = 1, .max_threads = 2, .queue_capacity = 0, .byte_budget = 8};
}

TEST(storm, a_blocking_pool_keeps_its_promises) {
  check_storm(small_pool());
}

TEST(storm, a_pool_that_queues_first_keeps_its_promises) {
  pool_options options = small_pool();
  options.growth = growth_order::queue_first;
  check_storm(options);
}

TEST(storm, a_priority_pool_keeps_its_promises) {
  pool_options options = small_pool();
  options.make_queue = make_priority_queue;
  check_storm(options);
}

TEST(storm, a_pool_that_drops_and_expires_tasks_keeps_its_promises) {
  pool_options options = small_pool();
  options.when_full = overflow::drop_oldest{};
  options.max_queue_wait = rig::period / 2.0;
  check_storm(options);
}

TEST(storm, a_pool_whose_callers_run_tasks_at_a_rate_keeps_its_promises) {
  pool_options options = small_pool();
  options.when_full = overflow::caller_runs{};
  options.rate = {.starts = 1, .per = rig::period, .burst = 3};
  check_storm(options, controls::keys_rates_and_time, [](rig&) { advance(rig::period); });
}

TEST(storm, a_pool_that_is_refused_a_thread_keeps_its_promises) {
  check_storm(small_pool(), [](rig&) { refuse_thread(1); });
}

TEST(storm, a_pool_that_is_shut_down_midway_keeps_its_promises) {
  check_storm(small_pool(), [](rig& pool) { pool->shutdown(); });
}

TEST(storm, a_pool_that_is_stopped_midway_keeps_its_promises) {
  check_storm(small_pool(), [](rig& pool) { pool.shutdown_now(); });
}

}  // namespace
}  // namespace millrace::sim
