// The stack on which callbacks, continuations and hooks run.

#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include <millrace/detail/when_ready.hpp>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

// Notes the thread on which it is called.
class thread_witness {
 public:
  auto callback() {
    return [this](auto&&...) {
      thread_ = std::this_thread::get_id();
      called_.add();
    };
  }

  [[nodiscard]] bool is_called_elsewhere() const {
    return called_.reaches(1) && thread_ != std::this_thread::get_id();
  }

 private:
  std::thread::id thread_;
  tally called_;
};

TEST(callbacks, one_that_keeps_its_thread_holds_up_no_parked_submitter) {
  gate held;
  gate in_callback;
  tally served;
  thread_pool pool({.max_threads = 2, .queue_capacity = 1});
  fill(pool, held);
  pool.async_reserve([&](permit) { in_callback.pass(); });
  const std::jthread poster([&] {
    pool.post(nothing);
    served.add();
  });
  EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, 2));
  held.open();
  EXPECT_TRUE(served.reaches(1));
  in_callback.open();
}

TEST(callbacks, that_waited_get_their_places_one_at_a_time_and_in_order) {
  constexpr int requests = 5000;
  gate held;
  tally ran;
  int answered = 0;
  thread_pool pool({.max_threads = 2, .queue_capacity = 4});
  fill(pool, held);
  for (int i = 0; i < requests; ++i) {
    pool.async_reserve([&, i](permit place) {
      std::move(place).post([&] { ran.add(); });
      EXPECT_EQ(answered++, i);
    });
  }
  held.open();
  EXPECT_TRUE(ran.reaches(requests));
}

TEST(callbacks, two_threads_may_stop_requests_at_once) {
  std::vector<std::stop_source> stops(20'000);
  tally answered;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  const permit only = pool.reserve();
  for (const std::stop_source& each : stops) {
    pool.async_reserve([&](permit) { answered.add(); }, each.get_token());
  }
  const auto stop_every_other = [&](std::size_t first) {
    for (std::size_t i = first; i < stops.size(); i += 2) {
      stops[i].request_stop();
    }
  };
  const std::jthread even(stop_every_other, 0);
  const std::jthread odd(stop_every_other, 1);
  EXPECT_TRUE(answered.reaches(stops.size()));
}

TEST(callbacks, a_stop_or_the_destructor_inside_one_answers_the_others_before_it_returns) {
  std::stop_source stop;
  int answered = 0;
  auto pool = std::make_unique<thread_pool>(pool_options{.max_threads = 1, .queue_capacity = 0});
  const permit only = pool->reserve();
  pool->async_reserve([&](permit) {
    stop.request_stop();
    EXPECT_EQ(answered, 1);
    pool.reset();
    EXPECT_EQ(answered, 3);
  });
  pool->async_reserve([&](permit) { ++answered; });
  pool->async_reserve([&](permit) { ++answered; });
  pool->async_reserve([&](permit) { ++answered; }, stop.get_token());
  pool->resize({.queue_capacity = 2});
  EXPECT_EQ(answered, 3);
}

TEST(callbacks, none_runs_inside_the_post_that_waited_before_it_even_with_no_worker_free) {
  gate held;
  thread_witness witness;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  occupy(pool, held);
  std::jthread poster([&] {
    pool.post(nothing);
    EXPECT_TRUE(witness.is_called_elsewhere());
  });
  EXPECT_TRUE(comes_to(pool, &pool_stats::blocked, 1));
  pool.async_reserve(witness.callback());
  pool.resize({.queue_capacity = 2});
  poster.join();
  held.open();
}

TEST(callbacks, none_runs_inside_a_wait_that_gives_up) {
  thread_witness witness;
  thread_pool pool({.byte_budget = 10});
  permit first = pool.reserve({.weight = 5});
  const permit second = pool.reserve({.weight = 5});
  std::stop_source stop;
  const std::jthread heavy([&] {
    EXPECT_EQ(pool.try_reserve(500ms, {.weight = 10}).status(), admission::timed_out);
    stop.request_stop();
    EXPECT_TRUE(witness.is_called_elsewhere());
  });
  EXPECT_TRUE(eventually([&] { return pool.stats().blocked == 1 || stop.stop_requested(); }));
  pool.async_reserve(witness.callback(), {}, {.weight = 5});
  first = {};
}

TEST(callbacks, none_runs_inside_get) {
  thread_witness witness;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  auto parent = pool.submit([&] {
    auto child = pool.submit(nothing);
    pool.async_reserve(witness.callback());
    child.get();
    return witness.is_called_elsewhere();
  });
  EXPECT_TRUE(parent.get());
}

TEST(callbacks, none_runs_inside_a_post_whose_task_the_caller_runs) {
  thread_witness witness;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  permit place = pool.reserve();
  pool.async_reserve(witness.callback());
  pool.post([&] { place = {}; });
  EXPECT_TRUE(witness.is_called_elsewhere());
}

TEST(callbacks, the_continuation_of_a_dropped_task_does_not_run_inside_post) {
  gate held;
  thread_witness witness;
  thread_pool pool({.max_threads = 1, .queue_capacity = 1, .when_full = overflow::drop_oldest{}});
  occupy(pool, held);
  auto oldest = pool.submit(nothing);
  detail::when_ready(oldest, witness.callback());
  pool.post(nothing);
  EXPECT_TRUE(witness.is_called_elsewhere());
  held.open();
}

TEST(callbacks, a_continuation_that_blocks_holds_up_no_answer) {
  gate held;
  gate in_continuation;
  bool answered = false;
  thread_pool pool({.max_threads = 1, .queue_capacity = 2, .when_full = overflow::drop_oldest{}});
  occupy(pool, held);
  permit place = pool.reserve();
  auto oldest = pool.submit(nothing);
  detail::when_ready(oldest, in_continuation.holder());
  pool.post(nothing);
  EXPECT_TRUE(in_continuation.holds(1));
  pool.async_reserve([&](permit) { answered = true; });
  place = {};
  EXPECT_TRUE(answered);
  in_continuation.open();
  held.open();
}

TEST(callbacks, one_on_the_helper_thread_may_destroy_the_pool) {
  gate posted;
  tally destroyed;
  auto pool = std::make_unique<thread_pool>(
      pool_options{.max_threads = 1, .queue_capacity = 0, .when_full = overflow::caller_runs{}});
  permit place = pool->reserve();
  pool->async_reserve([&](permit) {
    posted.pass();
    pool.reset();
    destroyed.add();
  });
  pool->post([&] { place = {}; });
  posted.open();
  EXPECT_TRUE(destroyed.reaches(1));
}

TEST(hooks, a_discard_hook_may_post_to_the_full_pool_of_the_task_that_caused_the_drop) {
  gate held;
  tally ran;
  thread_pool first({.max_threads = 1, .queue_capacity = 0});
  const auto post_back = [&](discard_reason) { first.post([&] { ran.add(); }); };
  thread_pool second({.max_threads = 1,
                      .queue_capacity = 1,
                      .when_full = overflow::drop_oldest{},
                      .hooks = {.on_discard = post_back}});
  occupy(second, held);
  second.post(nothing);
  EXPECT_TRUE(first.submit([&] { second.post(nothing); }).wait_for(timeout));
  EXPECT_EQ(ran.count(), 1);
  first.shutdown();
  held.open();
}

TEST(hooks, a_child_on_its_parents_stack_leaves_the_parents_state_alone) {
  static thread_local int context = 0;
  for (const std::size_t capacity : {0U, 1U}) {  // Run by submit, and run by get.
    thread_pool pool(
        {.max_threads = 1,
         .queue_capacity = capacity,
         .hooks = {.before_task = [] { context = 1; }, .after_task = [] { context = 0; }}});
    auto parent = pool.submit([&] {
      context += 10;
      pool.submit(nothing).get();
      return context;
    });
    EXPECT_EQ(parent.get(), 11);
  }
}

}  // namespace
}  // namespace millrace::test
