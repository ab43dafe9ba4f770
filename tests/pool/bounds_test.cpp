// Promise 1: a pool is bounded.

#include <atomic>
#include <memory>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

using exact_bound = testing::TestWithParam<std::tuple<std::size_t, std::size_t, growth_order>>;

TEST_P(exact_bound, accepts_max_threads_plus_queue_capacity) {
  const auto [threads, capacity, growth] = GetParam();
  gate held;
  thread_pool pool(
      {.core_threads = 1, .max_threads = threads, .queue_capacity = capacity, .growth = growth});
  EXPECT_EQ(fill(pool, held), threads + capacity);
  ASSERT_TRUE(held.holds(threads));
  const pool_stats full = pool.stats();
  EXPECT_EQ(full.running, threads);
  EXPECT_EQ(full.queued, capacity);
  held.open();
  EXPECT_EQ(at_rest(pool).completed, threads + capacity);
}

INSTANTIATE_TEST_SUITE_P(sizes, exact_bound,
                         testing::Combine(testing::Values(1, 10), testing::Values(0, 10, 20'000),
                                          testing::Values(growth_order::threads_first,
                                                          growth_order::queue_first)));

TEST(bounds, racing_submitters_get_exactly_the_places_there_are) {
  gate held;
  thread_pool pool({.max_threads = 3, .queue_capacity = 997});
  std::atomic<std::size_t> accepted = 0;
  {
    std::vector<std::jthread> submitters(8);
    for (auto& each : submitters) {
      each = std::jthread([&] { accepted += fill(pool, held); });
    }
  }
  EXPECT_EQ(accepted, 1000);
  held.open();
}

TEST(bounds, the_default_is_finite) {
  gate held;
  thread_pool pool;
  EXPECT_EQ(fill(pool, held), available_cpus() + 1024);
  held.open();
}

TEST(bounds, a_fixed_pool_takes_one_line) {
  const pool_stats fixed = thread_pool(7).stats();
  EXPECT_EQ(fixed.core_threads, 7);
  EXPECT_EQ(fixed.max_threads, 7);
}

TEST(bounds, empty_braces_mean_the_defaults_and_a_number_in_braces_a_size) {
  EXPECT_EQ(thread_pool({}).stats().places, available_cpus() + 1024);
  EXPECT_EQ(thread_pool{{}}.stats().places, available_cpus() + 1024);
  EXPECT_EQ(thread_pool{3}.stats().max_threads, 3);
}

TEST(bounds, an_unbounded_queue_takes_everything_and_keeps_its_order) {
  gate held;
  std::vector<int> order;
  thread_pool pool({.max_threads = 1, .queue_capacity = unbounded});
  occupy(pool, held);
  constexpr int tasks = 60'000;
  for (int i = 0; i < tasks; ++i) {
    ASSERT_EQ(pool.try_post([&order, i] { order.push_back(i); }), admission::accepted);
    if (i == tasks / 2) {
      held.open();
    }
  }
  at_rest(pool);
  EXPECT_EQ(order.size(), tasks);
  EXPECT_TRUE(std::ranges::is_sorted(order));
}

TEST(bounds, a_byte_budget_bounds_the_declared_weights) {
  gate held;
  thread_pool pool({.max_threads = 1, .byte_budget = 100});
  EXPECT_EQ(pool.try_post(held.holder(), {.weight = 60}), admission::accepted);
  EXPECT_EQ(pool.try_post(nothing, {.weight = 41}), admission::full);
  EXPECT_EQ(pool.try_post(nothing, {.weight = 40}), admission::accepted);
  EXPECT_EQ(pool.try_post(nothing, {.weight = 1}), admission::full);
  EXPECT_EQ(pool.try_post(nothing), admission::accepted);
  EXPECT_EQ(pool.stats().bytes, 100);
  held.open();
  EXPECT_EQ(at_rest(pool).bytes, 0);
}

TEST(bounds, a_task_heavier_than_the_budget_is_refused_without_a_wait) {
  thread_pool pool({.byte_budget = 100});
  EXPECT_EQ(refusal_of([&] { pool.post(nothing, {.weight = 101}); }), admission::too_heavy);
  EXPECT_EQ(pool.try_post(nothing, interval::forever(), {.weight = unbounded}),
            admission::too_heavy);
  EXPECT_EQ(at_rest(pool).refused, 2);
}

TEST(bounds, a_refused_task_is_intact_and_is_destroyed_once) {
  gate held;
  int runs = 0;
  int destructions = 0;
  thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = overflow::reject{}});
  const auto count_destruction = [](int* count) { ++*count; };
  auto work = [&runs, owned = std::unique_ptr<int, decltype(count_destruction)>(&destructions)] {
    runs += owned ? 1 : 0;
  };
  occupy(pool, held);
  std::stop_source stopped;
  stopped.request_stop();
  // NOLINTBEGIN(performance-move-const-arg): that the moves take nothing is the point.
  EXPECT_EQ(pool.try_post(std::move(work)), admission::full);
  EXPECT_EQ(pool.try_post(std::move(work), 1ms), admission::timed_out);
  EXPECT_EQ(pool.try_post(std::move(work), stopped.get_token()), admission::cancelled);
  EXPECT_THROW(pool.post(std::move(work)), rejected);
  EXPECT_THROW(std::ignore = pool.submit(std::move(work)), rejected);
  held.open();
  EXPECT_EQ(pool.try_post(std::move(work), timeout), admission::accepted);
  // NOLINTEND(performance-move-const-arg)
  EXPECT_EQ(at_rest(pool).refused, 5);
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(destructions, 1);
}

TEST(options, invalid_ones_are_refused_by_name) {
  const auto refused = [](const pool_options& options, const char* field) {
    EXPECT_THAT([&] { thread_pool{options}; }, throws_naming<std::invalid_argument>(field));
  };
  refused({.name = ""}, "name");
  refused({.max_threads = 0}, "max_threads");
  refused({.max_threads = unbounded}, "max_threads");
  refused({.core_threads = 5, .max_threads = 2}, "core_threads");
  refused({.queue_capacity = unbounded - 1}, "queue_capacity");
  refused({.byte_budget = 0}, "byte_budget");
  refused({.max_queue_wait = -1s}, "max_queue_wait");
  refused({.when_full = overflow::handler{}}, "when_full");
  refused({.make_queue = [] { return nullptr; }}, "make_queue");
  refused({.stack_size = 1}, "stack_size");
}

TEST(options, either_thread_count_may_be_set_alone) {
  EXPECT_EQ(thread_pool({.max_threads = 1}).stats().core_threads, 1);
  const std::size_t many = available_cpus() + 3;
  EXPECT_EQ(thread_pool({.core_threads = many}).stats().max_threads, many);
}

}  // namespace
}  // namespace millrace::test
