// The pool as Linux sees it: names, stacks, CPUs, idleness and fork.

#include <array>
#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <millrace/task_group.hpp>

#include "pool/support.hpp"
#include "port/cgroup.hpp"
#include "port/port.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

std::string own_thread_name() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

void pin_to_one_cpu() {
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
}

TEST(threads, are_named_and_a_long_name_keeps_its_number_and_whole_characters) {
  const auto first_thread_of = [](const char* name) {
    return thread_pool({.name = name}).submit(own_thread_name).get();
  };
  EXPECT_EQ(first_thread_of("io"), "io-1");
  EXPECT_EQ(first_thread_of("a-very-long-name-indeed"), "a-very-long-n-1");
  EXPECT_EQ(first_thread_of("ééééééééé"), "éééééé-1");
}

TEST(threads, get_the_stack_size_asked_for) {
  constexpr std::size_t wanted = std::size_t{48} << 20U;
  const auto own_stack_size = [] {
    pthread_attr_t attributes;
    pthread_getattr_np(pthread_self(), &attributes);
    std::size_t size = 0;
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_destroy(&attributes);
    return size;
  };
  EXPECT_GE(thread_pool({.stack_size = wanted}).submit(own_stack_size).get(), wanted);
}

// What a thread passes on to those that it starts.
auto inheritable_attributes() {
  sigset_t blocked;
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
  return std::tuple(sigismember(&blocked, SIGUSR1), sigismember(&blocked, SIGUSR2),
                    std::fegetround(), port::affinity_count(), sched_getscheduler(0),
                    prctl(PR_GET_TIMERSLACK), getpriority(PRIO_PROCESS, 0));
}

void change_attributes(int signal, int rounding) {
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  std::fesetround(rounding);
  prctl(PR_SET_TIMERSLACK, 1000UL * static_cast<unsigned>(signal));
  setpriority(PRIO_PROCESS, 0, 19);
}

TEST(threads, are_like_the_one_that_made_the_pool_whoever_starts_them) {
  std::optional<thread_pool> pool;
  decltype(inheritable_attributes()) expected;
  std::jthread([&] {
    change_attributes(SIGUSR1, FE_UPWARD);
    expected = inheritable_attributes();
    pool.emplace(1);
  }).join();
  std::jthread([&] {
    change_attributes(SIGUSR2, FE_DOWNWARD);
    pin_to_one_cpu();
    const sched_param none{};
    ASSERT_EQ(sched_setscheduler(0, SCHED_BATCH, &none), 0);
    const auto own = inheritable_attributes();
    EXPECT_EQ(pool->submit(inheritable_attributes).get(), expected);
    EXPECT_EQ(inheritable_attributes(), own);
  }).join();
}

TEST(threads, get_the_niceness_of_the_one_that_made_the_pool) {
  std::optional<thread_pool> pool;
  std::jthread([&] {
    setpriority(PRIO_PROCESS, 0, 19);
    pool.emplace(1);
  }).join();
  EXPECT_EQ(pool->submit([] { return getpriority(PRIO_PROCESS, 0); }).get(), 19);
}

TEST(default_size, respects_cpu_affinity) {
  std::jthread([] {
    pin_to_one_cpu();
    EXPECT_EQ(thread_pool().stats().max_threads, 1);
  }).join();
}

TEST(default_size, respects_the_cgroup_quota_rounded_up) {
  const auto quota_of = [](const std::string& fixture) {
    return port::cgroup_cpu_quota(source_path("tests/pool/cgroups/" + fixture));
  };
  EXPECT_EQ(quota_of("v1"), 2);
  EXPECT_EQ(quota_of("v2"), 2);
  EXPECT_EQ(quota_of("v2-unlimited"), std::nullopt);
  EXPECT_EQ(quota_of("absent"), std::nullopt);
}

// The kernel's record of these threads: whether each is asleep, and how often it has been run.
std::string scheduling_of(const std::vector<pid_t>& threads) {
  std::string record;
  for (const pid_t thread : threads) {
    std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:") || line.find("ctxt_switches") != std::string::npos) {
        record += line + '\n';
      }
    }
  }
  return record;
}

TEST(idle_pool, thirty_two_workers_are_never_woken) {
  gate held;
  std::mutex mutex;
  std::vector<pid_t> threads;
  thread_pool pool({.max_threads = 32, .keep_alive = 1ms, .hooks = {.on_thread_start = [&] {
                                                            const std::scoped_lock lock(mutex);
                                                            threads.push_back(gettid());
                                                          }}});
  occupy(pool, held, 32);
  held.open();
  pool.wait_idle();

  std::string asleep;
  ASSERT_TRUE(eventually([&] {
    const std::string before = std::exchange(asleep, scheduling_of(threads));
    return asleep == before && asleep.find("(running)") == std::string::npos;
  }));
  ASSERT_THAT(asleep, testing::HasSubstr("(sleeping)"));
  EXPECT_FALSE(pool.await_termination(2s));
  EXPECT_EQ(scheduling_of(threads), asleep);
}

TEST(forked_child, gets_an_error_and_not_a_hang) {
  gate held;
  auto pool = std::make_unique<thread_pool>(1);
  auto pending = pool->submit(held.holder());
  permit place = pool->reserve();
  periodic tick = pool->every(1h, nothing);
  std::optional<task_group> group(std::in_place, *pool);
  group->post(nothing);
  ASSERT_TRUE(held.holds(1));

  const auto in_child = [&] {
    alarm(timeout.count());
    const auto names_the_fork = throws_naming<std::logic_error>("fork");
    EXPECT_THAT([&] { pool->post(nothing); }, names_the_fork);
    EXPECT_THAT([&] { pool->wait_idle(); }, names_the_fork);
    EXPECT_THAT([&] { pending.wait(); }, names_the_fork);
    EXPECT_THAT([&] { std::move(place).post(nothing); }, names_the_fork);
    EXPECT_THAT([&] { tick.cancel(); }, names_the_fork);
    EXPECT_THAT([&] { group->wait(); }, names_the_fork);
    tick = {};
    group.reset();
    pool.reset();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
  held.open();
}

}  // namespace
}  // namespace millrace::test
