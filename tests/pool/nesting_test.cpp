// Promise 5: a pool does not deadlock on itself.

#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "pool/support.hpp"

namespace millrace::test {
namespace {

template <class T>
T get_in_time(future<T> result) {
  EXPECT_TRUE(result.wait_for(timeout));
  return result.get();
}

TEST(own_pool, one_worker_waits_for_three_children) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 1});
  EXPECT_EQ(get_in_time(pool.submit([&] {
              auto a = pool.submit([] { return 1; });
              auto b = pool.submit([] { return 2; });
              auto c = pool.submit([] { return 3; });
              return a.get() + b.get() + c.get();
            })),
            6);
  EXPECT_EQ(at_rest(pool).completed, 4);
}

int fibonacci(thread_pool& pool, int n) {
  if (n < 2) {
    return n;
  }
  auto first = pool.submit([&pool, n] { return fibonacci(pool, n - 1); });
  auto second = pool.submit([&pool, n] { return fibonacci(pool, n - 2); });
  return first.get() + second.get();
}

TEST(own_pool, fork_and_join_completes_at_any_size) {
  for (const std::size_t threads : {1U, 4U}) {
    for (const std::size_t capacity : {std::size_t{0}, std::size_t{3}, unbounded}) {
      thread_pool pool({.max_threads = threads, .queue_capacity = capacity});
      EXPECT_EQ(get_in_time(pool.submit([&] { return fibonacci(pool, 17); })), 1597);
      at_rest(pool);
    }
  }
}

TEST(own_pool, a_task_reposts_itself_a_million_times_on_a_full_pool) {
  for (const overflow::policy& policy :
       std::vector<overflow::policy>{overflow::block{}, overflow::caller_runs{}}) {
    tally tens_of_thousands;
    int runs = 0;
    std::function<void()> again;
    thread_pool pool({.max_threads = 1, .queue_capacity = 0, .when_full = policy});
    again = [&] {
      if (++runs % 10'000 == 0) {
        tens_of_thousands.add();
      }
      if (runs < 1'000'000) {
        pool.post(std::ref(again));
      }
    };
    pool.post(std::ref(again));
    for (std::size_t step = 1; step <= 100; ++step) {
      ASSERT_TRUE(tens_of_thousands.reaches(step));
    }
    EXPECT_EQ(at_rest(pool).completed, 1'000'000);
  }
}

TEST(own_pool, only_the_awaited_task_runs_on_the_waiters_stack) {
  bool unrelated_ran = false;
  thread_pool pool(1);
  EXPECT_FALSE(get_in_time(pool.submit([&] {
    pool.post([&] { unrelated_ran = true; });
    pool.submit(nothing).get();
    return unrelated_ran;
  })));
}

int descend(thread_pool& pool, int levels) {
  return levels == 0 ? 0
                     : 1 + pool.submit([&pool, levels] { return descend(pool, levels - 1); }).get();
}

TEST(own_pool, nesting_has_a_bound_and_says_so) {
  for (const std::size_t capacity : {0U, 1024U}) {
    thread_pool pool({.max_threads = 1, .queue_capacity = capacity});
    EXPECT_EQ(get_in_time(pool.submit([&] { return descend(pool, 50); })), 50);
    EXPECT_THAT([&] { get_in_time(pool.submit([&] { return descend(pool, 5'000); })); },
                throws_naming<std::exception>("nested"));
    at_rest(pool);
  }
}

TEST(own_pool, what_could_never_end_fails_at_once) {
  thread_pool pool({.max_threads = 1, .queue_capacity = 0});
  get_in_time(pool.submit([&] {
    EXPECT_THAT([&] { pool.wait_idle(); }, throws_naming<std::logic_error>("wait_idle"));
    EXPECT_THAT([&] { pool.await_termination(); },
                throws_naming<std::logic_error>("await_termination"));
    EXPECT_THAT([&] { std::ignore = pool.reserve(); }, throws_naming<rejected>("for ever"));
    EXPECT_EQ(pool.try_post(nothing, std::stop_token{}), admission::full);
  }));
}

TEST(own_pool, a_task_may_destroy_its_pool) {
  gate held;
  tally ran;
  auto pool = std::make_unique<thread_pool>(1);
  pool->post([&] {
    held.pass();
    pool.reset();
  });
  pool->post([&] { ran.add(); });
  held.open();
  EXPECT_TRUE(ran.reaches(1));
}

}  // namespace
}  // namespace millrace::test
