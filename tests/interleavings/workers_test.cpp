// Parking against waking, growth and retirement.

#include <chrono>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(waking, a_task_posted_as_the_worker_falls_asleep_runs) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    pool.race({[&] {
      pool.post(pool.quick());
      pool.post(pool.quick());
      pool.post(pool.quick());
    }});
    pool.finish();
  });
}

TEST(waking, two_submitters_wake_two_sleepers) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0, .prestart = true});
    pool.settle();
    const auto post = [&] { pool.post(pool.held()); };
    pool.race({post, post});
    pool.finish();
  });
}

TEST(waking, a_burst_wakes_as_many_workers_as_it_needs) {
  check_exhaustively([] {
    rig pool({.max_threads = 3, .queue_capacity = 0, .prestart = true});
    pool.settle();
    pool.race({[&] {
      for (int task = 0; task < 3; ++task) {
        pool.post(pool.held());
      }
    }});
    pool.finish();
  });
}

TEST(waking, a_worker_that_is_looking_for_work_answers_for_all_that_arrives) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 1, .prestart = true});
    pool.settle();
    pool.race({[&] {
      pool.post(pool.quick());
      pool.post(pool.held());
      pool.post(pool.held());
    }});
    pool.finish();
  });
}

TEST(waking, a_task_behind_one_that_could_not_be_built_runs) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
    pool.settle();
    pool.race({[&] { pool.post_unmovable(); }, [&] { pool.post(pool.held()); }});
    pool.finish();
  });
}

TEST(waking, tasks_that_move_from_the_backlog_to_the_ring_are_not_overlooked) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0, .prestart = true});
    pool.resize({.max_threads = 3, .queue_capacity = 2});  // More places than the ring has slots.
    pool.settle();
    pool.race({[&] {
      pool.post(pool.quick());
      pool.post(pool.quick());
      for (int task = 0; task < 3; ++task) {
        pool.post(pool.held());
      }
    }});
    pool.finish();
  });
}

TEST(waking, wait_idle_returns_once_the_work_is_done_and_no_sooner) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0});
    const task_record& first = pool.post(pool.held());
    const task_record& second = pool.post(pool.held());
    pool.settle();
    bool returned = false;
    pool.race({[&] { pool.release(); },
               [&] {
                 pool->wait_idle();
                 returned = true;
                 require(first.finished && second.finished, "wait_idle waits");
               }});
    require(returned, "wait_idle returns");
    pool.finish();
  });
}

TEST(growth, racing_submitters_get_a_thread_each) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 1});
    const auto post = [&] { pool.post(pool.held()); };
    pool.race({post, post});
    pool.finish();
  });
}

TEST(growth, in_javas_order_a_thread_starts_only_when_the_queue_overflows) {
  check_exhaustively([] {
    rig pool({.core_threads = 1,
              .max_threads = 3,
              .queue_capacity = 1,
              .growth = growth_order::queue_first});
    pool.post(pool.held());
    pool.settle();
    const auto post = [&] { pool.post(pool.held()); };
    pool.race({post, post});
    require(pool->stats().threads == 2, "one thread is added");
    pool.finish();
  });
}

TEST(growth, if_the_first_thread_is_refused_one_submitter_hears_of_it) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    refuse_thread(1);
    const auto post = [&] { pool.post(pool.quick()); };
    pool.race({post, post});
    const pool_stats after = pool->stats();
    require(after.refused == 1 && after.completed == 1, "the other's task runs");
    pool.finish();
  });
}

TEST(growth, if_the_third_thread_is_refused_work_goes_on_and_growth_is_tried_again) {
  check_exhaustively([] {
    rig pool({.max_threads = 3, .queue_capacity = 1});
    refuse_thread(3);
    pool.post(pool.held());
    pool.post(pool.held());
    pool.settle();
    const auto post = [&] { pool.post(pool.held()); };
    pool.race({post, post});
    const pool_stats after = pool->stats();
    require(after.thread_failures == 1 && after.refused == 0, "nobody is refused");
    require(after.threads == 3, "the next task starts the thread");
    pool.finish();
  });
}

TEST(retirement, a_task_posted_as_the_last_thread_retires_runs) {
  check_exhaustively([] {
    rig pool({.core_threads = 0, .max_threads = 1, .queue_capacity = 1});
    pool.post(pool.quick());
    pool.settle();
    pool.race({[] { advance(rig::period); }, [&] { pool.post(pool.held()); }});
    pool.finish();
  });
}

TEST(retirement, a_task_posted_as_a_thread_retires_does_not_wait_behind_a_busy_one) {
  check_exhaustively([] {
    rig pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 1});
    pool.post(pool.held());
    pool.post(pool.quick());
    pool.settle();
    pool.race({[] { advance(rig::period); }, [&] { pool.post(pool.held()); }});
    pool.finish();
  });
}

TEST(retirement, a_thread_that_retires_passes_on_its_wake_up) {
  check_exhaustively([] {
    rig pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 0});
    pool.post(pool.quick());
    pool.post(pool.quick());
    pool.settle();
    advance(30s);
    pool.post(pool.quick());  // Now only the other thread is due to retire.
    pool.settle();
    pool.race({[] { advance(30s); }, [&] { pool.post(pool.held()); }});
    pool.finish();
  });
}

TEST(retirement, a_task_is_not_stranded_if_no_thread_can_replace_the_last) {
  check_exhaustively([] {
    rig pool({.core_threads = 0, .max_threads = 1, .queue_capacity = 1});
    pool.post(pool.quick());
    pool.settle();
    refuse_thread(1);
    task_record& late = pool.quick();
    pool.race({[] { advance(rig::period); }, [&] { pool.post(late); }});
    require(late.finished == (late.answer == admission::accepted), "it runs or is refused");
    pool.finish();
  });
}

TEST(retirement, reaches_a_thread_that_slept_while_the_pool_grew_past_its_core) {
  check_exhaustively([] {
    rig pool({.core_threads = 2, .max_threads = 3, .queue_capacity = 0, .prestart = true});
    pool.settle();
    pool.post(pool.quick());
    pool.post(pool.held());
    pool.post(pool.held());
    pool.race({});
    advance(rig::period);
    pool.settle();
    require(pool->stats().threads == 2, "only the busy threads stay");
    pool.finish();
  });
}

TEST(retirement, a_permit_spent_as_the_last_thread_retires_runs) {
  check_exhaustively([] {
    rig pool({.core_threads = 0, .max_threads = 1, .queue_capacity = 1});
    pool.post(pool.quick());
    permit place = pool->reserve();
    pool.settle();
    pool.race(
        {[] { advance(rig::period); }, [&] { pool.post_with(std::move(place), pool.held()); }});
    pool.finish();
  });
}

TEST(retirement, a_task_posted_as_the_pool_shrinks_runs) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0, .prestart = true});
    pool.settle();
    pool.race({[&] { pool.resize({.max_threads = 1}); }, [&] { pool.post(pool.held()); }});
    pool.finish();
  });
}

TEST(retirement, a_spare_thread_does_not_poll_while_another_runs_its_own_child) {
  check_exhaustively([] {
    rig pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 0});
    pool.race(
        {[&] { pool.post(pool.doing([&](auto&) { pool.submit(pool.held()).result.wait(); })); }});
    advance(rig::period);
    pool.settle();
    pool.finish();
  });
}

}  // namespace
}  // namespace millrace::sim
