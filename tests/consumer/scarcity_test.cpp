// The consumer when memory runs out. The linker routes every allocation through here.

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <utility>

#include "queues/contract/running_consumer.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/scratch_directory.hpp"

namespace {

// The allocations of all threads are numbered, and these fail. They order nothing else.
std::atomic<long> allocations = 0;
std::atomic<long> first_to_fail = 0;
std::atomic<long> last_to_fail = -1;

thread_local bool is_exempt = false;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the linker chooses these names.
extern "C" {
void* __real__Znwm(std::size_t);
void* __wrap__Znwm(std::size_t size) {
  if (const long number = is_exempt ? -1 : allocations++;
      number >= first_to_fail && number <= last_to_fail) {
    throw std::bad_alloc();
  }
  return __real__Znwm(size);
}
}
// NOLINTEND(readability-identifier-naming)

namespace millrace::test {
namespace {

/// Consumes with some allocations failing. False if the run did not get as far as the first.
template <class Handler>
bool runs_short(queue& jobs, const Handler& handle, long first, long count,
                std::size_t byte_budget) {
  thread_pool pool({.max_threads = 2, .queue_capacity = 1, .byte_budget = byte_budget});
  consumer worker(pool, jobs, handle, {.until_empty = true});
  auto ended = std::async(std::launch::async, [&] {
    allocations = 0;
    first_to_fail = first;
    last_to_fail = first + count - 1;
    try {
      worker.run();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it may end either way.
    } catch (const queue_error&) {     // NOLINT(bugprone-empty-catch)
    }
    last_to_fail = -1;
  });
  if (ended.wait_for(timeout) != std::future_status::ready) {
    std::fprintf(stderr, "the consumer hangs when allocation %ld fails\n", first);
    std::abort();
  }
  EXPECT_EQ(worker.stats().running, 0);
  return allocations > first;
}

/// The parameter is the pool's byte budget.
class a_consumer_without_memory : public testing::TestWithParam<std::size_t> {};

// The second has room for one message, and has the next wait.
INSTANTIATE_TEST_SUITE_P(budgets, a_consumer_without_memory, testing::Values(unbounded, 8));

TEST_P(a_consumer_without_memory, ends_and_loses_nothing_whichever_allocations_fail) {
  is_exempt = true;
  const scratch_directory home;
  const auto jobs = open_queue(home / "jobs.db", {.sync = false});
  const give_up refusal("a reason that is too long to be kept without allocating");
  for (const long count : {1L, 1'000'000L}) {
    bool reached = true;
    for (long first = 0; reached; ++first) {
      std::array<std::atomic<bool>, 6> succeeded{};  // Read after the runs.
      const auto handle = [&](const message& job) {
        const auto number = static_cast<std::size_t>(job.body.back() - '0');
        if (number % 2 == 1) {
          throw give_up(refusal);
        }
        succeeded.at(number) = true;
      };
      push_numbered(*jobs, "job", succeeded.size());
      reached = runs_short(*jobs, handle, first, count, GetParam());
      ASSERT_TRUE(reached || first > 20) << "the linker did not wrap operator new";

      drain(*jobs, handle);
      ASSERT_TRUE(succeeded[0] && succeeded[2] && succeeded[4]) << "allocation " << first;
      ASSERT_EQ(jobs->purge_dead(), 3) << "allocation " << first;
    }
  }
}

TEST_P(a_consumer_without_memory, waits_for_every_future_whichever_allocation_fails) {
  is_exempt = true;
  const scratch_directory home;
  const auto jobs = open_queue(home / "jobs.db", {.sync = false});
  thread_pool io({.max_threads = 1, .prestart = true});
  bool reached = true;
  for (long first = 0; reached; ++first) {
    std::array<std::atomic<bool>, 4> succeeded{};
    const auto handle = [&](const message& job, const std::stop_token&) {
      // The test's own allocations don't fail, since that would earn a retry and its delay.
      const bool was_exempt = std::exchange(is_exempt, true);
      auto done =
          io.submit([&] { succeeded.at(static_cast<std::size_t>(job.body.back() - '0')) = true; });
      is_exempt = was_exempt;
      return done;
    };
    push_numbered(*jobs, "job", succeeded.size());
    reached = runs_short(*jobs, handle, first, 1, GetParam());
    drain(*jobs, handle);
    ASSERT_TRUE(succeeded[0] && succeeded[1] && succeeded[2] && succeeded[3]) << first;
  }
}

}  // namespace
}  // namespace millrace::test
