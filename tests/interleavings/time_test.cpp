// Delays and periodic tasks, on the virtual clock. The rig checks that no task starts early.

#include <chrono>
#include <optional>
#include <vector>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(delays, a_sooner_task_wakes_the_timer_that_sleeps_for_a_later_one) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    const task_record& later = pool.post(pool.quick({.delay = 2 * rig::period}));
    task_record& sooner = pool.quick({.delay = rig::period});
    pool.race({[&] { pool.post(sooner); }});
    require(next_timer() > rig::period - 5s, "nothing wakes before a task is due");
    pool.pass(rig::period);
    require(sooner.finished && !later.started, "the sooner runs");
    pool.finish();
  });
}

TEST(delays, a_task_that_is_cancelled_as_it_falls_due_runs_or_not_but_frees_its_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    task_record& work = pool.submit(pool.quick({.key = 1, .delay = rig::period}));
    pool.settle();
    pool.race({[] { advance(rig::period); }, [&] { pool.cancel(work); }});
    require(work.finished != work.cancelled, "it ends in one way");
    pool.finish();
  });
}

TEST(delays, a_task_that_is_due_is_ahead_in_its_key_even_if_the_timer_is_late) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    const task_record& delayed = pool.post(pool.quick({.key = 1, .delay = rig::period}));
    pool.settle();
    task_record& next = pool.quick({.key = 1});
    pool.race({[&] {
      advance(rig::period);
      pool.post(next);
    }});
    require(delayed.finished && delayed.started < next.started, "it runs first");
    pool.finish();
  });
}

TEST(delays, do_not_count_towards_expiry) {
  check_randomly(
      [] {
        rig pool({.max_threads = 1, .queue_capacity = 1, .max_queue_wait = 10s});
        const task_record& punctual = pool.post(pool.quick({.delay = rig::period}));
        const task_record& late = pool.post(pool.quick({.delay = 2 * rig::period}));
        pool.pass(rig::period + 5s);
        pool.pass(rig::period + 15s);
        require(punctual.finished && !late.started, "only the wait after the delay counts");
        pool.finish();
      },
      10);
}

TEST(delays, no_shutdown_waits_for_a_task_that_arrives_during_it) {
  for (const bool at_once : {false, true}) {
    check_exhaustively([&] {
      rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
      pool.settle();
      pool.race({[&] { pool.submit(pool.quick({.delay = rig::period})); },
                 [&] { at_once ? pool.shutdown_now() : pool->shutdown(); }});
      require(pool->stats().state == pool_state::terminated, "it terminates");
      pool.finish();
    });
  }
}

TEST(delays, a_shutdown_frees_a_parent_that_waits_for_a_delayed_child) {
  for (const bool at_once : {false, true}) {
    check_exhaustively([&] {
      rig pool({.max_threads = 1, .queue_capacity = 1});
      event go;
      const task_record& parent = pool.post(pool.doing([&](auto&) {
        const task_record& child = pool.submit(pool.quick({.delay = rig::period}));
        go.wait();
        child.result.wait();
      }));
      pool.settle();
      pool.race({[&] { go.set(); }, [&] { at_once ? pool.shutdown_now() : pool->shutdown(); }});
      require(parent.finished, "it ends");
      pool.finish();
    });
  }
}

TEST(delays, a_thread_that_the_system_refuses_when_a_task_is_due_is_asked_for_again) {
  check_randomly(
      [] {
        thread_pool pool({.core_threads = 0, .max_threads = 1, .keep_alive = 0s});
        const future<void> later = pool.submit([] {}, {.delay = rig::period});
        settle();
        refuse_thread(1);
        advance(rig::period);
        settle();
        require(pool.stats().thread_failures == 1, "it is refused");
        advance(1s);
        settle();
        require(later.wait_for(0s), "it runs");
      },
      10);
}

TEST(periodic_tasks, keep_to_their_times_and_skip_those_that_a_long_run_covers) {
  check_randomly(
      [] {
        thread_pool pool(2);
        const port::time_point origin = port::now();
        std::vector<std::chrono::seconds> starts;
        const periodic tick = pool.every(10s, [&] {
          starts.push_back(std::chrono::round<std::chrono::seconds>(port::now() - origin));
          advance(starts.size() == 2 ? 25s : 3s);
        });
        while (starts.size() < 4) {
          race({[] { advance(1s); }});
        }
        require(starts == std::vector<std::chrono::seconds>{10s, 20s, 50s, 60s}, "the times hold");
      },
      20);
}

TEST(periodic_tasks, none_runs_once_the_handle_is_gone) {
  check_exhaustively([] {
    thread_pool pool(1);
    bool is_gone = false;
    std::optional<periodic> tick = pool.every(rig::period, [&] {
      unseen_step();
      require(!is_gone, "the destructor waits");
    });
    settle();
    race({[] { advance(rig::period); },
          [&] {
            tick.reset();
            is_gone = true;
          }});
    const pool_stats last = pool.stats();
    require(is_gone && last.queued + last.reserved == 0, "its place is free");
  });
}

TEST(periodic_tasks, end_with_a_shutdown_that_comes_during_a_run) {
  check_exhaustively([] {
    thread_pool pool(1);
    event go;
    const periodic tick = pool.every(rig::period, [&] { go.wait(); }, {.key = 1});
    settle();
    advance(rig::period);
    settle();
    race({[&] { go.set(); }, [&] { pool.shutdown(); }});
    require(pool.stats().state == pool_state::terminated, "the pool terminates");
    require(pool.stats().keys == 0, "its key is gone");
  });
}

}  // namespace
}  // namespace millrace::sim
