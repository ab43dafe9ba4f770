// Futures: waiting, cancelling, and tasks that wait for their own children.

#include <chrono>
#include <memory>
#include <stop_token>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(futures, two_threads_that_wait_for_one_future_both_wake) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    const task_record& work = pool.submit(pool.held());
    pool.settle();
    int woken = 0;
    const auto wait = [&] {
      work.result.wait();
      require(work.finished && work.copies == 0, "the task is over and destroyed");
      ++woken;
    };
    pool.race({[&] { pool.release(); }, wait, wait});
    require(woken == 2, "both wake");
    pool.finish();
  });
}

TEST(futures, a_free_place_means_a_ready_future) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    const task_record& work = pool.submit(pool.held());
    pool.settle();
    pool.race({[&] { pool.release(); },
               [&] {
                 const permit place = pool->reserve();
                 require(work.result.wait_for(0s), "the future is ready");
               }});
    pool.finish();
  });
}

TEST(futures, the_callback_that_inherits_a_tasks_place_can_look_at_its_future) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    const task_record& work = pool.submit(pool.held());
    pool.settle();
    bool saw_ready = false;
    pool.race(
        {[&] { pool.release(); },
         [&] { pool->async_reserve([&](permit) { saw_ready = work.result.wait_for(0s); }); }});
    require(saw_ready, "the future is ready");
    pool.finish();
  });
}

TEST(futures, a_continuation_is_called_once_unless_the_future_was_ready) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& work = pool.submit(pool.quick());
    int calls = 0;
    bool attached = false;
    const auto count_call = [](void* count) noexcept { ++*static_cast<int*>(count); };
    pool.race(
        {[&] {
           attached =
               detail::future_access::state_of(work.result)->continue_with({count_call, &calls});
         },
         [&] { pool.cancel(work); }});
    require(calls == (attached ? 1 : 0), "one call, if it was attached");
    pool.finish();
  });
}

TEST(futures, the_state_is_freed_once_when_a_future_is_dropped_as_its_task_runs) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& work = pool.submit(pool.quick());
    pool.race({[&] { work.result = {}; }});
    pool.finish();
  });
}

TEST(cancel, a_task_is_cancelled_or_runs_and_its_place_goes_to_the_waiter) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& work = pool.submit(pool.quick());
    pool.race({[&] { pool.cancel(work); }, [&] { pool.post(pool.quick()); }});
    pool.finish();
  });
}

TEST(cancel, a_task_that_has_started_sees_its_token) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& work = pool.submit(pool.doing(await_stop));
    const auto cancel = [&] { pool.cancel(work); };
    pool.race({cancel, cancel});
    require(work.cancelled || work.finished, "it ends");
    pool.finish();
  });
}

TEST(cancel, an_expired_task_ends_once) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .max_queue_wait = rig::period});
    pool.post(pool.held());
    task_record& late = pool.submit(pool.quick());
    pool.settle();
    advance(2 * rig::period);
    pool.race({[&] { pool.release(); }, [&] { pool.cancel(late); }});
    pool.finish();
    require(!late.started, "it does not run late");
  });
}

TEST(cancel, a_task_that_was_handed_back_can_be_cancelled_as_it_joins_another_pool) {
  check_exhaustively([] {
    thread_pool second({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    thread_pool first({.max_threads = 1, .queue_capacity = 0});
    bool ran = false;
    bool cancelled = false;
    future<void> result = first.submit([&] { ran = true; });
    std::vector<task> unstarted = first.shutdown_now();
    settle();
    race({[&] { second.post(std::move(unstarted.at(0))); }, [&] { cancelled = result.cancel(); }});
    require(ran != cancelled && result.wait_for(0s), "it ends in one way");
    const pool_stats last = second.stats();
    require(last.queued == 0 && last.completed + last.cancelled == 1, "no place leaks");
  });
}

TEST(cancel, a_cancelled_task_may_hold_the_last_reference_to_its_pool) {
  check_exhaustively([] {
    auto pool = std::make_shared<thread_pool>(pool_options{.max_threads = 1, .queue_capacity = 0});
    future<void> result = pool->submit([pool] {});
    pool.reset();
    race({[&] { result.cancel(); }});
    result.wait();
  });
}

TEST(children, a_task_gets_its_children_done_in_a_pool_of_one) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    pool.race({[&] {
                 pool.post(pool.doing([&](auto&) {
                   task_record& first = pool.submit(pool.quick());
                   task_record& second = pool.submit(pool.quick());
                   first.result.get();
                   second.result.get();
                 }));
               },
               [&] { pool.try_post(pool.quick()); }});
    pool.finish();
  });
}

TEST(children, a_child_is_run_by_its_parent_or_by_another_worker) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0, .prestart = true});
    pool.settle();
    const task_record& parent =
        pool.post(pool.doing([&](auto&) { pool.submit(pool.quick()).result.get(); }));
    pool.race({});
    require(parent.finished, "the parent goes on");
    pool.finish();
  });
}

TEST(children, a_parent_goes_on_when_its_child_is_cancelled) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    task_record& child = pool.quick();
    const task_record& parent = pool.post(pool.doing([&](auto&) { child.result.wait(); }));
    pool.submit(child);
    pool.race({[&] { pool.cancel(child); }});
    require(parent.finished, "the parent goes on");
    pool.finish();
  });
}

}  // namespace
}  // namespace millrace::sim
