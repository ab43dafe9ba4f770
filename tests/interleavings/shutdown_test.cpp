// Shutdown and destruction, against all that may be going on.

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(shutdown, a_racing_task_runs_or_is_refused) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
    pool.settle();
    pool.race({[&] { pool.submit(pool.quick()); }, [&] { pool->shutdown(); }});
    pool.finish();
  });
}

TEST(shutdown, a_racing_first_task_runs_before_termination_or_is_refused) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    task_record& work = pool.quick();
    bool ran_in_time = false;
    pool.race({[&] { pool.post(work); },
               [&] {
                 pool->shutdown();
                 pool->await_termination();
                 ran_in_time = work.finished;
               }});
    require(ran_in_time == (work.answer == admission::accepted), "termination waits for it");
    pool.finish();
  });
}

void shut_down_as_a_submitter_waits(overflow::policy when_full) {
  rig pool({.max_threads = 1, .queue_capacity = 0, .when_full = std::move(when_full)});
  pool.post(pool.held());
  pool.settle();
  task_record& late = pool.quick();
  pool.race({[&] { pool.post(late); }, [&] { pool->shutdown(); }});
  require(late.answer == admission::shut_down, "it is refused");
  pool.finish();
}

TEST(shutdown, wakes_a_submitter_who_is_about_to_block) {
  check_exhaustively([] { shut_down_as_a_submitter_waits(overflow::block{}); });
}

TEST(shutdown, wakes_a_submitter_who_is_about_to_sleep_and_retry) {
  check_exhaustively([] { shut_down_as_a_submitter_waits(overflow::retry{}); });
}

TEST(shutdown, a_waiter_that_has_just_been_given_a_place_uses_it_or_is_refused) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    pool.post(pool.held());
    port::thread(0, [&] { pool.post(pool.quick()); });
    pool.settle();
    pool.race({[&] { pool.release(); }, [&] { pool->shutdown(); }});
    pool.finish();
  });
}

TEST(shutdown, a_racing_permit_is_spent_or_refused) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    permit place = pool->reserve();
    pool.settle();
    pool.race({[&] { pool.post_with(std::move(place), pool.quick()); }, [&] { pool->shutdown(); }});
    pool.finish();
  });
}

TEST(shutdown, a_racing_task_for_the_backlog_runs_before_termination_or_is_refused) {
  for (const bool prioritised : {false, true}) {
    check_exhaustively([prioritised] {
      rig pool({.max_threads = 1,
                .queue_capacity = 0,
                .make_queue = prioritised ? make_priority_queue : nullptr});
      pool.resize({.queue_capacity = 4});  // More places than the ring has slots.
      pool.post(pool.held());
      pool.settle();
      pool.post(pool.quick());
      pool.post(pool.quick());
      pool.race({[&] { pool.post(pool.quick()); },
                 [&] {
                   pool->shutdown();
                   pool.release();
                 }});
      pool.finish();
    });
  }
}

TEST(shutdown, all_who_await_termination_return_after_the_last_task) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    const task_record& work = pool.post(pool.held());
    pool->shutdown();
    pool.settle();
    int returned = 0;
    const auto await = [&] {
      require(pool->await_termination() && work.finished, "termination waits");
      ++returned;
    };
    pool.race({[&] { pool.release(); }, await, await});
    require(returned == 2, "both return");
    pool.finish();
  });
}

TEST(shutdown_now, a_racing_task_runs_is_refused_or_is_handed_back) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
    pool.settle();
    pool.race({[&] { pool.submit(pool.doing(await_stop)); }, [&] { pool.shutdown_now(); }});
    pool.finish();
  });
}

TEST(shutdown_now, hands_back_all_that_was_accepted_behind_a_busy_worker) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    pool.post(pool.held());
    pool.settle();
    const auto post = [&] { pool.post(pool.quick()); };
    pool.race({post, post, [&] { pool.shutdown_now(); }});
    require(pool->stats().queued == 0, "nothing is left in the queue");
    pool.finish();
  });
}

TEST(shutdown_now, hands_back_a_weighted_task_that_is_accepted_as_it_begins) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    pool.post(pool.held());
    pool.settle();
    pool.race({[&] { pool.post(pool.quick({.weight = 1})); }, [&] { pool.shutdown_now(); }});
    require(pool->stats().queued == 0, "nothing is left in the queue");
    pool.finish();
  });
}

TEST(shutdown_now, does_not_leave_a_parent_waiting_for_a_child_that_is_handed_back) {
  check_exhaustively([] {
    thread_pool pool({.max_threads = 1, .queue_capacity = 1});
    future<void> child;
    pool.post([&] { child.wait(); });
    child = pool.submit([] {});
    std::vector<task> unstarted;
    race({[&] { unstarted = pool.shutdown_now(); }});
    require(pool.await_termination(0s), "the pool terminates while the caller keeps the tasks");
  });
}

TEST(shutdown_now, a_task_is_started_cancelled_or_handed_back) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& work = pool.submit(pool.quick({.weight = 1}));
    pool.race({[&] { pool.cancel(work); }, [&] { pool.shutdown_now(); }});
    pool.finish();
  });
}

TEST(destruction, finishes_accepted_work_and_joins) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    const task_record& first = pool.post(pool.quick());
    pool.settle();
    const task_record& second = pool.post(pool.quick());
    pool.race({[&] {
      pool.destroy_pool();
      require(first.finished && second.finished, "the destructor waits");
    }});
    pool.finish();
  });
}

TEST(destruction, releases_a_blocked_submitter) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    pool.post(pool.held());
    port::thread(0, [&] { pool.post(pool.quick()); });
    pool.settle();
    pool.race({[&] { pool.release(); }, [&] { pool.destroy_pool(); }});
    pool.finish();
  });
}

TEST(destruction, leaves_permits_safe_to_spend_and_to_drop) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    permit spent = pool->reserve();
    permit dropped = pool->reserve();
    pool.race({[&] {
                 pool.post_with(std::move(spent), pool.quick());
                 dropped = {};
               },
               [&] { pool.destroy_pool(); }});
    pool.finish();
  });
}

TEST(destruction, leaves_a_future_safe_to_cancel) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    task_record& work = pool.submit(pool.quick());
    pool.race({[&] { pool.cancel(work); }, [&] { pool.destroy_pool(); }});
    pool.finish();
  });
}

// As when one pool hands its results to another, and the last result is the cue to leave.
TEST(destruction, may_follow_a_task_whose_submitter_has_yet_to_return) {
  check_exhaustively([] {
    auto pool = std::make_unique<thread_pool>(
        pool_options{.max_threads = 1, .queue_capacity = 1, .prestart = true});
    pool->post([] {});
    event ran;
    race({[&] { pool->post([&] { ran.set(); }); },
          [&] {
            ran.wait();
            pool.reset();
          }});
    advance(1s);
    settle();
    require(!pool, "the task runs");
  });
}

TEST(destruction, by_the_pools_own_task_lets_the_rest_finish) {
  check_exhaustively([] {
    auto pool = std::make_unique<thread_pool>(pool_options{.max_threads = 2, .queue_capacity = 0});
    bool other_ran = false;
    pool->post([&] { pool.reset(); });
    pool->post([&] { other_ran = true; });
    race({});
    require(other_ran, "accepted work is finished");
  });
}

}  // namespace
}  // namespace millrace::sim
