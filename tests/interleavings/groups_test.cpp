// Task groups.

#include <chrono>
#include <optional>
#include <stop_token>

#include <gtest/gtest.h>

#include <millrace/task_group.hpp>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(task_groups, a_wait_ends_only_after_what_their_tasks_post) {
  check_exhaustively([] {
    thread_pool pool({.max_threads = 1, .queue_capacity = 1});
    task_group group(pool);
    event go;
    bool child_ran = false;
    group.post([&] {
      go.wait();
      group.post([&] { child_ran = true; });
    });
    settle();
    bool waited = false;
    race({[&] { go.set(); },
          [&] {
            group.wait();
            waited = child_ran && pool.stats().running == 0;
          }});
    require(waited, "the child has run, and its place is free");
  });
}

TEST(task_groups, a_task_that_waits_for_one_never_deadlocks) {
  check_randomly([] {
    thread_pool pool({.max_threads = 2, .queue_capacity = 1});
    int ran = 0;
    int parents = 0;
    const auto parent = [&] {
      task_group group(pool);
      group.post([&] { group.post([&] { ++ran; }); });
      group.post([&] { ++ran; }, {.key = 1});
      group.wait();
      ++parents;
    };
    race({[&] { pool.post(parent); }, [&] { pool.post(parent); }});
    advance(1s);  // A worker that has seen a task half built naps.
    settle();
    require(parents == 2 && ran == 4, "all end");
  });
}

TEST(task_groups, a_cancel_reaches_a_task_that_is_just_being_posted) {
  check_exhaustively([] {
    thread_pool pool({.max_threads = 1, .queue_capacity = 0, .prestart = true});
    task_group group(pool);
    settle();
    race({[&] { group.post(await_stop); }, [&] { group.cancel(); }});
    require(group.wait_for(0s), "it has ended");
  });
}

TEST(task_groups, may_be_destroyed_as_their_last_task_ends) {
  check_exhaustively([] {
    thread_pool pool(1);
    std::optional<task_group> group(std::in_place, pool);
    event go;
    group->post([&] { go.wait(); });
    settle();
    race({[&] { go.set(); }, [&] { group.reset(); }});
    require(!group, "the destructor returns");
  });
}

}  // namespace
}  // namespace millrace::sim
