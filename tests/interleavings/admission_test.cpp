// The bound, the wait queue, permits and the overflow policies.

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

/// Has a held task take a worker.
void occupy(rig& pool, task_options options = {}) {
  pool.post(pool.held(options));
  pool.settle();
}

/// Has a thread post `work`, and wait for a place.
task_record& start_waiting(rig& pool, task_record& work) {
  port::thread(0, [&] { pool.post(work); });
  pool.settle();
  require(!work.answer, "a submitter waits for a place in a full pool");
  return work;
}

TEST(bound, racing_submitters_get_exactly_the_places_that_are_left) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    occupy(pool);
    permit place;
    const auto post_two = [&] {
      pool.try_post(pool.quick());
      pool.try_post(pool.quick());
    };
    pool.race(
        {post_two, [&] { pool.try_post(pool.quick()); }, [&] { place = pool->try_reserve(); }});
    require(pool->stats().queued + (place ? 1 : 0) == 2, "every place is taken");
    place = {};
    pool.finish();
  });
}

TEST(bound, a_ready_future_means_a_free_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    pool.race({[&] {
      pool.submit(pool.quick()).result.get();
      require(pool.try_post(pool.quick()).answer == admission::accepted, "the place is free");
    }});
    pool.finish();
  });
}

TEST(bound, racing_weights_stay_within_the_budget) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 3, .byte_budget = 10});
    occupy(pool, {.weight = 3});
    const auto post = [&] { pool.post(pool.quick({.weight = 4})); };
    pool.race({post, post});
    require(pool->stats().bytes == 7 && pool->stats().blocked == 1, "one fits and one waits");
    pool.finish();
  });
}

TEST(waiters, a_submitter_who_arrives_as_a_place_frees_gets_it) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    occupy(pool);
    pool.race({[&] { pool.release(); }, [&] { pool.post(pool.quick()); }});
    pool.finish();
  });
}

TEST(waiters, parked_submitters_go_on_in_order_of_arrival) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    occupy(pool);
    const task_record& first = start_waiting(pool, pool.quick());
    const task_record& second = start_waiting(pool, pool.quick());
    pool.race({[&] { pool.resize({.queue_capacity = 2}); }});
    pool.finish();
    require(first.started < second.started, "arrival order");
  });
}

TEST(waiters, a_waiter_that_is_overtaken_gets_the_next_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    occupy(pool);
    start_waiting(pool, pool.quick());
    pool.race({[&] { pool.release(); }, [&] { pool.try_post(pool.quick()); }});
    pool.finish();
  });
}

TEST(waiters, a_resize_reaches_a_submitter_who_is_about_to_wait) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    occupy(pool);
    task_record& late = pool.held();
    pool.race({[&] { pool.resize({.max_threads = 2}); }, [&] { pool.post(late); }});
    require(late.started.has_value(), "the new place and the new thread are used");
    pool.finish();
  });
}

TEST(waiters, a_smaller_budget_refuses_a_waiter_that_can_no_longer_fit) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .byte_budget = 10});
    occupy(pool, {.weight = 5});
    task_record& heavy = pool.quick({.weight = 8});
    pool.race({[&] { pool.resize({.byte_budget = 6}); }, [&] { pool.post(heavy); }});
    require(heavy.answer == admission::too_heavy, "it is told");
    pool.finish();
  });
}

TEST(waiters, a_waiter_that_times_out_as_a_place_frees_uses_it_or_passes_it_on) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    occupy(pool);
    permit place = pool->reserve();
    port::thread(0, [&] { pool.try_post(pool.quick(), rig::period); });
    pool.settle();
    start_waiting(pool, pool.quick());
    pool.race({[] { advance(rig::period); }, [&] { place = {}; }});
    require(pool->stats().queued == 1, "the place is used");
    pool.finish();
  });
}

TEST(waiters, a_stop_ends_a_wait_at_any_point) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    occupy(pool);
    permit place = pool->reserve();
    std::stop_source stop;
    task_record& work = pool.quick();
    pool.race({[&] { pool.try_post(work, stop.get_token()); }, [&] { request_stop(stop); },
               [&] { place = {}; }});
    require(work.answer == admission::accepted || work.answer == admission::cancelled, "it ends");
    pool.finish();
  });
}

TEST(waiters, a_light_waiter_goes_on_when_the_heavy_one_before_it_leaves) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2, .byte_budget = 10});
    occupy(pool, {.weight = 3});
    permit place = pool->reserve({.weight = 3});
    std::stop_source stop;
    port::thread(0, [&] { pool.try_post(pool.quick({.weight = 9}), stop.get_token()); });
    pool.settle();
    const task_record& light = start_waiting(pool, pool.quick({.weight = 5}));
    pool.race({[&] { request_stop(stop); }, [&] { place = {}; }});
    require(light.answer == admission::accepted, "it fits");
    pool.finish();
  });
}

TEST(waiters, a_stream_of_light_tasks_does_not_starve_a_heavy_one) {
  check_randomly([] {
    rig pool({.max_threads = 1, .queue_capacity = 2, .byte_budget = 10});
    permit place = pool->reserve({.weight = 1});
    const task_record& heavy = start_waiting(pool, pool.quick({.weight = 10}));
    pool.race({[&] {
      for (int round = 0; round < 20 && place; ++round) {
        place = pool->try_reserve({.weight = 1});  // Taken before the old one is given up.
      }
      require(!place, "a running submitter is held back in the end");
    }});
    require(heavy.finished, "the heavy task runs");
    pool.finish();
  });
}

TEST(permits, one_that_is_dropped_and_one_that_is_spent_leave_one_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    occupy(pool);
    permit dropped = pool->reserve();
    permit spent = pool->reserve();
    pool.race({[&] { dropped = {}; }, [&] { pool.post_with(std::move(spent), pool.quick()); },
               [&] { pool.post(pool.quick()); }});
    require(pool->stats().queued == 2, "the submitter gets the place");
    pool.finish();
  });
}

/// Collects the answers to async_reserve.
struct answers {
  std::vector<permit> received;

  auto collector() {
    return [this](permit answer) { received.push_back(std::move(answer)); };
  }
};

TEST(permits, async_reserve_answers_once_when_a_stop_races_a_free_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    permit place = pool->reserve();
    std::stop_source stop;
    answers got;
    pool.race({[&] { pool->async_reserve(got.collector(), stop.get_token()); },
               [&] { request_stop(stop); }, [&] { place = {}; }});
    require(got.received.size() == 1, "one answer");
    require(pool->stats().reserved == (got.received[0] ? 1U : 0U), "no place leaks");
    got.received.clear();
    pool.finish();
  });
}

TEST(permits, async_reserve_answers_once_when_a_stop_races_shutdown) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    const permit place = pool->reserve();
    std::stop_source stop;
    answers got;
    pool.race({[&] { pool->async_reserve(got.collector(), stop.get_token()); },
               [&] { request_stop(stop); }, [&] { pool->shutdown(); }});
    require(got.received.size() == 1 && !got.received[0], "one answer, with no place");
    pool.finish();
  });
}

TEST(permits, a_place_freed_while_a_callback_runs_reaches_the_next_waiter) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    occupy(pool);
    permit place = pool->reserve();
    answers got;
    pool->async_reserve(got.collector());
    pool->async_reserve(got.collector());
    pool.race({[&] { pool.release(); }, [&] { place = {}; }});
    require(got.received.size() == 2, "both are answered");
    got.received.clear();
    pool.finish();
  });
}

TEST(permits, a_callback_behind_a_parked_submitter_is_answered_but_not_on_its_stack) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    occupy(pool);
    permit first = pool->reserve();
    permit second = pool->reserve();
    std::optional<thread_id> submitter;
    std::optional<thread_id> answered_on;
    port::thread(0, [&] {
      submitter = this_thread_id();
      pool.post(pool.quick());
    });
    pool.settle();
    pool->async_reserve([&](permit) { answered_on = this_thread_id(); });
    pool.race({[&] { first = {}; }, [&] { second = {}; }});
    require(answered_on && answered_on != submitter, "another thread answers");
    pool.finish();
  });
}

TEST(permits, termination_waits_for_a_callback_on_the_helper_thread) {
  check_exhaustively([] {
    auto pool = std::make_unique<thread_pool>(
        pool_options{.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
    permit place = pool->reserve();
    int answers = 0;
    pool->async_reserve([&](permit) { ++answers; });
    race({[&] {
      pool->post([&] { place = {}; });
      pool.reset();
      require(answers == 1, "one answer, before the destructor returns");
    }});
    require(!pool, "the destructor returns");
  });
}

TEST(permits, a_waiter_is_served_by_a_worker_that_goes_straight_to_its_next_task) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .byte_budget = 2});
    event first_may_end;
    task_record& first = pool.doing([&](auto&) { first_may_end.wait(); });
    first.options = {.weight = 2};
    pool.post(first);
    occupy(pool);
    answers got;
    pool.race({[&] { first_may_end.set(); },
               [&] { pool->async_reserve(got.collector(), {}, {.weight = 1}); }});
    require(got.received.size() == 1, "it is answered while the next task runs");
    got.received.clear();
    pool.finish();
  });
}

TEST(bound, a_weight_that_gets_no_place_keeps_no_other_out) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .byte_budget = 10});
    occupy(pool);
    permit place = pool->reserve();
    const auto try_heavy = [&] { pool.try_post(pool.quick({.weight = 10})); };
    pool.race({try_heavy, [&] {
                 place = {};
                 try_heavy();
               }});
    require(pool->stats().queued == 1, "one of them gets the place");
    pool.finish();
  });
}

TEST(policies, drop_oldest_drops_only_what_has_not_started) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .when_full = overflow::drop_oldest{}});
    occupy(pool);
    pool.submit(pool.quick());
    pool.race({[&] { pool.release(); }, [&] { pool.submit(pool.quick()); }});
    pool.finish();
  });
}

TEST(policies, drop_oldest_and_cancel_free_a_place_once) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .when_full = overflow::drop_oldest{}});
    occupy(pool);
    task_record& oldest = pool.submit(pool.quick());
    const auto post = [&] { pool.post(pool.quick()); };
    pool.race({post, post, [&] { pool.cancel(oldest); }});
    pool.finish();
    require(!oldest.started, "the oldest is gone");
  });
}

TEST(policies, drop_oldest_keeps_the_place_that_it_frees) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2, .when_full = overflow::drop_oldest{}});
    occupy(pool);
    pool.post(pool.quick());
    pool.post(pool.quick());
    pool.race({[&] { pool.post(pool.quick()); }, [&] { pool.try_post(pool.quick()); },
               [&] { pool.try_post(pool.quick(), rig::period); }});
    require(pool->stats().dropped == 1, "one task makes way for one");
    pool.finish();
  });
}

TEST(policies, drop_oldest_frees_what_it_took_over_if_the_pool_shuts_down) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .byte_budget = 2, .when_full = overflow::drop_oldest{}});
    occupy(pool);
    pool.submit(pool.quick({.weight = 1}));
    pool.post(pool.quick({.weight = 1}));
    pool.race({[&] { pool.post(pool.quick({.weight = 2})); }, [&] { pool->shutdown(); }});
    pool.finish();
  });
}

TEST(policies, drop_oldest_does_not_wait_for_the_place_that_it_is_freeing) {
  check_exhaustively([] {
    std::optional<thread_pool> pool;
    const auto wait_for_a_place = [&](discard_reason) {
      static_cast<void>(pool->try_reserve(interval::forever()));
    };
    pool.emplace(pool_options{.max_threads = 1,
                              .queue_capacity = 0,
                              .when_full = overflow::drop_oldest{},
                              .hooks = {.on_discard = wait_for_a_place}});
    pool->post([] {});
    race({[&] { pool->post([] {}); }});
    advance(1s);
    settle();
    require(pool->stats().blocked == 0, "the hook returns");
  });
}

TEST(policies, caller_runs_runs_a_task_in_one_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
    occupy(pool);
    pool.race({[&] { pool.release(); }, [&] { pool.submit(pool.quick()); }});
    pool.finish();
  });
}

TEST(policies, retry_without_an_interval_gets_the_place) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::retry{.every = 0s}});
    occupy(pool);
    pool.race({[&] { pool.release(); }, [&] { pool.post(pool.quick()); }});
    pool.finish();
  });
}

TEST(order, a_priority_queue_orders_what_racing_submitters_post) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2, .make_queue = make_priority_queue});
    occupy(pool);
    task_record& low = pool.quick({.priority = 1});
    task_record& high = pool.quick({.priority = 2});
    pool.race({[&] { pool.post(low); }, [&] { pool.post(high); }});
    pool.finish();
    require(high.started < low.started, "the highest priority goes first");
  });
}

TEST(order, a_priority_queue_wakes_as_many_workers_as_it_needs) {
  check_exhaustively([] {
    rig pool({.max_threads = 2,
              .queue_capacity = 0,
              .make_queue = make_priority_queue,
              .prestart = true});
    pool.settle();
    pool.race({[&] {
      pool.post(pool.held());
      pool.post(pool.held());
    }});
    pool.finish();
  });
}

TEST(order, tasks_start_in_order_through_the_ring_and_the_backlog) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0});
    pool.resize({.queue_capacity = 8});  // More places than the ring has slots.
    occupy(pool);
    std::vector<const task_record*> posted;
    const auto post_three = [&] {
      for (int task = 0; task < 3; ++task) {
        posted.push_back(&pool.post(pool.quick()));
      }
    };
    post_three();
    pool.race({[&] { pool.release(); }, post_three});
    pool.finish();
    for (std::size_t at = 0; at < posted.size(); ++at) {
      require(posted[at]->started == at + 1, "first in, first out");
    }
  });
}

}  // namespace
}  // namespace millrace::sim
