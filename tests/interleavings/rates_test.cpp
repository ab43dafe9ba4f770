// Rates, on the virtual clock.

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <gtest/gtest.h>

#include "check.hpp"
#include "rig.hpp"

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

constexpr rate_limit one_a_period{.starts = 1, .per = rig::period};

// The pool's own rate, and the same for each key.
template <class Scenario>
void for_both_rates(rate_limit rate, Scenario scenario) {
  scenario(pool_options{
      .max_threads = 2, .queue_capacity = 8, .rate = rate, .per_key = {.concurrency = 2}});
  scenario(pool_options{
      .max_threads = 2, .queue_capacity = 8, .per_key = {.concurrency = 2, .rate = rate}});
}

TEST(rates, let_one_task_start_each_period_and_none_sooner) {
  for_both_rates(one_a_period, [](const pool_options& options) {
    check_randomly(
        [&] {
          rig pool(options);
          const auto post_two = [&] {
            pool.post(pool.quick({.key = 1}));
            pool.post(pool.quick({.key = 1}));
          };
          pool.race({post_two, post_two});
          for (std::uint64_t started = 1; started < 4; ++started) {
            pool.pass(rig::period - 5s);
            require(pool->stats().completed == started, "none starts sooner");
            pool.race({[] { advance(5s); }});
            require(pool->stats().completed == started + 1, "one starts");
          }
          pool.finish();
        },
        300);
  });
}

TEST(rates, allow_only_their_burst_after_a_stall) {
  for_both_rates({.starts = 1, .per = rig::period, .burst = 2}, [](const pool_options& options) {
    check_randomly(
        [&] {
          rig pool(options);
          pool.post(pool.held({.key = 1}));
          pool.post(pool.held({.key = 1}));
          for (int i = 0; i < 5; ++i) {
            pool.post(pool.quick({.key = 1}));
          }
          pool.settle();
          pool.pass(10 * rig::period);
          pool.race({[&] { pool.release(); }});
          require(pool->stats().completed == 4, "two more start");
          pool.finish();
        },
        300);
  });
}

TEST(rates, a_task_that_comes_as_the_rate_recovers_is_not_missed) {
  for_both_rates(one_a_period, [](const pool_options& options) {
    check_exhaustively([&] {
      rig pool(options);
      pool.post(pool.quick({.key = 1}));
      pool.settle();
      task_record& next = pool.quick({.key = 1});
      pool.race({[&] { pool.post(next); }, [] { advance(rig::period); }});
      require(next.finished, "it starts");
      pool.finish();
    });
  });
}

TEST(rates, a_pool_whose_only_thread_is_busy_grows_when_the_rate_allows_a_start) {
  check_exhaustively([] {
    rig pool({.max_threads = 4, .queue_capacity = 0, .rate = one_a_period});
    pool.post(pool.held());
    pool.settle();
    const task_record& second = pool.post(pool.quick());
    pool.post(pool.quick());
    pool.settle();
    require(pool->stats().threads == 1, "waiting costs no thread");
    pool.race({[] { advance(rig::period); }});
    require(second.finished, "the second starts");
    pool.finish();
  });
}

TEST(rates, one_that_is_set_as_a_worker_takes_a_task_does_not_keep_the_pool_from_growing) {
  check_exhaustively([] {
    rig pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 0, .prestart = true});
    pool.settle();
    task_record& second = pool.quick();
    pool.race({[&] {
      pool.post(pool.held());
      pool.resize({.rate = {.starts = 1, .per = rig::period, .burst = 2}});
      pool.post(second);
    }});
    require(second.finished, "the second starts");
    pool.finish();
  });
}

TEST(rates, one_that_is_lifted_as_a_worker_goes_to_sleep_holds_nothing_back) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .rate = one_a_period});
    pool.post(pool.held());
    const task_record& next = pool.post(pool.quick());
    pool.settle();
    pool.race({[&] { pool.release(); }, [&] { pool.resize({.rate = {.starts = unbounded}}); }});
    require(next.finished, "it starts");
    pool.finish();
  });
}

TEST(rates, a_parent_does_not_sleep_on_for_a_child_that_a_worker_has_taken) {
  check_exhaustively([] {
    rig pool({.max_threads = 2,
              .queue_capacity = 0,
              .prestart = true,
              .rate = {.starts = 1, .per = rig::period, .burst = 2}});
    event go;
    const task_record& parent = pool.post(pool.doing([&](auto&) {
      go.wait();
      pool.submit(pool.quick()).result.wait();
    }));
    pool.settle();
    pool.race({[&] { go.set(); }});
    require(parent.finished, "it goes on");
    pool.finish();
  });
}

TEST(rates, a_child_on_its_parents_stack_waits_for_them) {
  check_exhaustively([] {
    rig pool({.max_threads = 1, .queue_capacity = 1, .rate = one_a_period});
    task_record& child = pool.quick();
    const task_record& parent =
        pool.post(pool.doing([&](auto&) { pool.submit(child).result.wait(); }));
    pool.settle();
    pool.pass(rig::period - 5s);
    require(!child.started, "it does not start sooner");
    pool.race({[] { advance(5s); }, [&] { pool.cancel(child); }});
    require(parent.finished, "the parent goes on");
    pool.finish();
  });
}

}  // namespace
}  // namespace millrace::sim
