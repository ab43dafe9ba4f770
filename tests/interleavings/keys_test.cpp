// Keys. The rig checks their order and concurrency at every start.

#include <array>
#include <chrono>
#include <cstddef>
#include <stop_token>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

TEST(keys, a_task_that_arrives_as_the_last_one_ends_runs_after_it) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 1});
    pool.post(pool.held({.key = 1}));
    pool.settle();
    task_record& next = pool.quick({.key = 1});
    pool.race({[&] { pool.release(); }, [&] { pool.post(next); }});
    require(next.finished, "it runs");
    pool.finish();
  });
}

TEST(keys, go_on_when_the_next_task_is_cancelled_as_its_turn_comes) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    pool.post(pool.held({.key = 1}));
    task_record& next = pool.submit(pool.quick({.key = 1}));
    const task_record& last = pool.post(pool.quick({.key = 1}));
    pool.settle();
    pool.race({[&] { pool.release(); }, [&] { pool.cancel(next); }});
    require(last.finished, "the last runs");
    pool.finish();
  });
}

TEST(keys, their_futures_become_ready_in_order) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    const task_record& first = pool.submit(pool.held({.key = 1}));
    const task_record& second = pool.submit(pool.quick({.key = 1}));
    pool.settle();
    pool.race({[&] { pool.release(); },
               [&] {
                 second.result.wait();
                 require(first.result.wait_for(0s), "the first is ready");
               }});
    pool.finish();
  });
}

TEST(keys, a_submitter_that_waits_for_a_full_one_gets_the_place_that_it_frees) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .per_key = {.places = 1}});
    pool.post(pool.held({.key = 1}));
    pool.settle();
    task_record& next = pool.quick({.key = 1});
    pool.race({[&] { pool.release(); }, [&] { pool.post(next); }});
    require(next.finished, "it runs");
    pool.finish();
  });
}

TEST(keys, a_waiter_that_is_stopped_as_it_gets_a_place_passes_it_on) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .per_key = {.places = 1}});
    permit place = pool->reserve({.key = 1});
    std::stop_source stop;
    bool answered = false;
    pool->async_reserve([](permit) {}, stop.get_token(), {.key = 1});
    pool->async_reserve([&](permit given) { answered = !!given; }, {}, {.key = 1});
    pool.race({[&] { place = {}; }, [&] { request_stop(stop); }});
    require(answered, "the next has a place");
    pool.finish();
  });
}

TEST(keys, a_request_never_overtakes_an_earlier_one_for_its_key) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1});
    std::array places{pool->reserve(), pool->reserve()};
    std::vector<permit> given;
    const auto request = [&](std::size_t number) {
      const auto keep = [&, number](permit place) {
        unseen_step();
        require(given.size() == number, "the answers come in order");
        given.push_back(std::move(place));
      };
      pool->async_reserve(keep, {}, {.key = 1});
    };
    request(0);
    pool.race({[&] { places = {}; }, [&] { request(1); }});
    require(given.size() == 2, "both are answered");
    given.clear();
    pool.finish();
  });
}

TEST(keys, a_caller_runs_its_task_in_its_turn) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
    pool.post(pool.held({.key = 1}));
    pool.settle();
    task_record& next = pool.quick({.key = 1});
    pool.race({[&] { pool.release(); }, [&] { pool.post(next); }});
    require(next.finished, "it runs");
    pool.finish();
  });
}

TEST(keys, a_parent_gets_its_child_whoever_runs_what_that_is_behind) {
  check_randomly([] {
    rig pool({.max_threads = 2, .queue_capacity = 2});
    task_record& parent = pool.doing([&](auto&) {
      pool.post(pool.quick({.key = 1}));
      pool.submit(pool.quick({.key = 1})).result.wait();
    });
    pool.race({[&] { pool.post(parent); }});
    require(parent.finished, "it ends");
    pool.finish();
  });
}

TEST(keys, a_parent_leaves_what_its_child_is_behind_to_an_idle_worker) {
  check_randomly([] {
    rig pool({.max_threads = 3, .prestart = true, .per_key = {.concurrency = 2}});
    event go;
    const task_record* parent = nullptr;
    task_record& ahead = pool.doing([&](auto&) { parent->result.wait(); }, {.key = 1});
    parent = &pool.submit(pool.doing([&](auto&) {
      go.wait();
      pool.post(ahead);
      pool.submit(pool.quick({.key = 1})).result.wait();
    }));
    pool.settle();
    pool.race({[&] { go.set(); }});
    require(ahead.finished, "it can wait for that parent");
    pool.finish();
  });
}

TEST(keys, tasks_that_post_to_each_others_key_on_a_full_pool_do_not_deadlock) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 0});
    event go;
    const auto crossing = [&](int own) -> task_record& {
      const auto post_to_other = [&, own](auto&) {
        go.wait();
        pool.post(pool.quick({.key = 1 - own}));
      };
      return pool.post(pool.doing(post_to_other, {.key = own}));
    };
    const task_record& one = crossing(0);
    const task_record& other = crossing(1);
    pool.settle();
    pool.race({[&] { go.set(); }});
    require(one.finished && other.finished, "both end");
    pool.finish();
  });
}

TEST(keys, a_higher_concurrency_takes_effect_beside_a_task_that_is_just_starting) {
  check_exhaustively([] {
    rig pool({.max_threads = 2, .queue_capacity = 1, .prestart = true});
    pool.settle();
    task_record& second = pool.quick({.key = 1});
    pool.race({[&] {
      pool.post(pool.held({.key = 1}));
      pool.resize({.per_key = {.concurrency = 2}});
    }});
    pool.post(second);
    pool.settle();
    require(second.finished, "the second runs beside the first");
    pool.finish();
  });
}

TEST(keys, shutdown_now_hands_back_or_runs_each_task_in_order) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 2});
    pool.post(pool.held({.key = 1}));
    const task_record& second = pool.submit(pool.quick({.key = 1}));
    const task_record& third = pool.post(pool.quick({.key = 1}));
    pool.settle();
    pool.race({[&] { pool.release(); }, [&] { pool.shutdown_now(); }});
    require(second.finished || !third.finished, "none runs after one that was handed back");
    pool.finish();
  });
}

TEST(keys, a_task_that_arrives_during_a_shutdown_is_accepted_or_refused_whole) {
  for (const bool at_once : {false, true}) {
    check_exhaustively([&] {
      rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
      pool.settle();
      pool.race({[&] { pool.post(pool.quick({.key = 1})); },
                 [&] { at_once ? pool.shutdown_now() : pool->shutdown(); }});
      pool.finish();
    });
  }
}

TEST(keys, running_a_task_may_be_the_cue_to_destroy_the_pool) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .prestart = true});
    pool.settle();
    event ran;
    pool.race({[&] { pool.post(pool.doing([&](auto&) { ran.set(); }, {.key = 1})); },
               [&] {
                 ran.wait();
                 pool.destroy_pool();
               }});
    pool.finish();
  });
}

}  // namespace
}  // namespace millrace::sim
