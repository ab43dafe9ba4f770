#pragma once

// What each contender is put through. A contender is a program: its arguments name a workload and
// it prints one number. Its Pool is built from (threads, capacity), has a post that waits while
// the pool is full, and finishes its tasks when it is destroyed.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <sys/resource.h>

#include "pool/allocations.hpp"
#include "support/figures.hpp"

namespace millrace::bench {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

/// Counts the tasks that really ran, without a cache line that workers share.
class census {
 public:
  static void count(std::uint64_t tasks) noexcept {
    if (own == nullptr) {
      own = &counts.at(threads++).value;
    }
    *own += tasks;
  }

  /// Once the workers have ended.
  static void require(std::uint64_t posted) {
    for (const auto& each : counts) {
      posted -= each.value;
    }
    if (posted != 0) {
      throw std::logic_error("the pool did not run each task once");
    }
  }

 private:
  struct alignas(128) padded {
    std::uint64_t value;
  };
  static inline std::array<padded, 64> counts{};
  static inline std::atomic<std::size_t> threads = 0;
  static inline thread_local std::uint64_t* own = nullptr;
};

/// A task that does next to nothing with a capture of `Bytes`.
template <std::size_t Bytes>
struct tiny_task {
  void operator()() const noexcept { census::count(capture.front()); }
  std::array<std::uint64_t, Bytes / 8> capture{1};
};

/// A task with a 32-byte capture that computes for a set number of steps.
struct computing_task {
  static double steps_lasting(std::chrono::nanoseconds length) {
    constexpr std::uint64_t trial_steps = 20'000;
    figures trials;
    for (int trial = 0; trial < 101; ++trial) {
      const auto start = clock::now();
      compute(trial_steps);
      trials.add(seconds_since(start));
    }
    return trial_steps * std::chrono::duration<double>(length).count() / trials.median();
  }

  [[gnu::noinline]] static void compute(std::uint64_t steps) noexcept {
    std::uint64_t state = steps;
    for (std::uint64_t step = 0; step < steps; ++step) {
      state *= state + 3;
      asm volatile("" : "+r"(state));
    }
  }

  void operator()() const noexcept {
    compute(steps);
    rest();
  }

  std::uint64_t steps = 0;
  tiny_task<24> rest{};
};

struct shape {
  std::size_t producers;
  std::size_t workers;
  std::size_t capacity;
};

/// Million tasks a second, until the pool has finished them all. The clock starts with the pool's
/// creation, or after `warm_up` posts if there are any.
template <class Pool, class Task>
double throughput(shape size, Task task, std::uint64_t warm_up = 0) {
  constexpr std::uint64_t batch = 128;
  std::atomic<std::uint64_t> posted = 0;
  auto start = clock::now();
  {
    Pool pool(size.workers, size.capacity);
    for (std::uint64_t i = 0; i < warm_up; ++i) {
      pool.post(Task(task));
      start = clock::now();
    }
    std::vector<std::jthread> producers(size.producers);
    for (auto& each : producers) {
      each = std::jthread([&pool, &posted, task](const std::stop_token& stop) {
        std::uint64_t own = 0;
        for (; !stop.stop_requested(); own += batch) {
          for (std::uint64_t i = 0; i < batch; ++i) {
            pool.post(Task(task));
          }
        }
        posted += own;
      });
    }
    std::this_thread::sleep_for(200ms);
  }
  const double elapsed = seconds_since(start);
  census::require(warm_up + posted);
  return static_cast<double>(posted) / elapsed / 1e6;
}

/// Microseconds from submitting a task to holding its result.
template <class Pool>
figures round_trips(shape size) {
  Pool pool(size.workers, size.capacity);
  std::vector<double> times;
  times.reserve(50'000);
  const auto end = clock::now() + 400ms;
  for (auto start = clock::now(); start < end && times.size() < times.capacity();
       start = clock::now()) {
    if constexpr (requires { pool.submit([] { return 1; }); }) {
      pool.submit([] { return 1; }).get();
    } else {
      const auto promise = std::make_shared<std::promise<int>>();
      auto result = promise->get_future();
      pool.post([promise] { promise->set_value(1); });
      result.get();
    }
    times.push_back(seconds_since(start) * 1e6);
  }
  std::ranges::sort(times);
  figures all;
  std::ranges::for_each(times, [&](double time) { all.add(time); });
  return all;
}

inline double cpu_microseconds() {
  return static_cast<double>(std::clock()) * 1e6 / CLOCKS_PER_SEC;
}

/// The process's CPU microseconds for each task, at one task every 2 ms.
template <class Pool>
double trickle(shape size) {
  Pool pool(size.workers, size.capacity);
  const auto feed = [&](int tasks) {
    const double before = cpu_microseconds();
    for (int i = 0; i < tasks; ++i) {
      pool.post(tiny_task<32>{});
      std::this_thread::sleep_for(2ms);
    }
    return (cpu_microseconds() - before) / tasks;
  };
  feed(20);
  return feed(200);
}

/// The percentage of the workers' time that goes to tasks which sleep for 3 ms.
template <class Pool>
double utilisation(shape size) {
  std::atomic<double> busy = 0;
  const auto start = clock::now();
  {
    Pool pool(size.workers, size.capacity);
    for (std::size_t i = 0; i < 300 * size.workers; ++i) {
      pool.post([&busy] {
        const auto began = clock::now();
        std::this_thread::sleep_for(3ms);
        busy += seconds_since(began);
      });
    }
  }
  return 100 * busy / (seconds_since(start) * static_cast<double>(size.workers));
}

inline double peak_resident_mebibytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes / 1024;
}

/// The process's peak resident MiB, for tasks that each own 1 KiB.
template <class Pool>
double peak_memory(shape size, std::uint64_t tasks) {
  {
    Pool pool(size.workers, size.capacity);
    for (std::uint64_t i = 0; i < tasks; ++i) {
      pool.post([payload = std::vector<char>(1024, 1)] {
        computing_task::compute(500);  // Slower than the producer, so that the queue fills.
        census::count(payload.size() / 1024);
      });
    }
  }
  census::require(tasks);
  return peak_resident_mebibytes();
}

/// Calls of operator new, by any thread, for each million posts of a 48-byte capture.
template <class Pool>
double allocations(shape size) {
  Pool pool(size.workers, size.capacity);
  const auto post_a_million = [&] {
    for (int i = 0; i < 1'000'000; ++i) {
      pool.post(tiny_task<48>{});
    }
  };
  post_a_million();  // Starts the threads.
  return static_cast<double>(count_allocations(post_a_million));
}

/// The times that the other threads are woken in a second, once they have had time to settle.
inline double wake_ups_in_a_second() {
  const auto switches_of_others = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return static_cast<double>(all.ru_nvcsw + all.ru_nivcsw - own.ru_nvcsw - own.ru_nivcsw);
  };
  std::this_thread::sleep_for(200ms);
  const double before = switches_of_others();
  std::this_thread::sleep_for(1s);
  return switches_of_others() - before;
}

/// The times that a worker is woken in an idle second.
template <class Pool>
double idle_wake_ups(shape size) {
  Pool pool(size.workers, size.capacity);
  for (std::size_t i = 0; i < size.workers; ++i) {
    pool.post([] { std::this_thread::sleep_for(50ms); });
  }
  return wake_ups_in_a_second();
}

template <class Pool>
double measure(const std::string& workload, shape size, std::uint64_t amount) {
  if (workload == "tiny") {
    return amount == 8 ? throughput<Pool>(size, tiny_task<8>{})
                       : throughput<Pool>(size, tiny_task<32>{});
  }
  if (workload == "warm") {
    return throughput<Pool>(size, tiny_task<32>{}, amount);
  }
  if (workload == "steps") {
    return computing_task::steps_lasting(std::chrono::microseconds(amount));
  }
  if (workload == "computing") {
    return throughput<Pool>(size, computing_task{.steps = amount});
  }
  if (workload == "round-trip") {
    return round_trips<Pool>(size).quantile(static_cast<double>(amount) / 100);
  }
  if (workload == "trickle") {
    return trickle<Pool>(size);
  }
  if (workload == "utilisation") {
    return utilisation<Pool>(size);
  }
  if (workload == "memory") {
    return peak_memory<Pool>(size, amount);
  }
  if (workload == "allocations") {
    return allocations<Pool>(size);
  }
  if (workload == "idle") {
    return idle_wake_ups<Pool>(size);
  }
  throw std::invalid_argument("no such workload: " + workload);
}

/// The whole of a contender's main. `own` are workloads that only this contender has.
template <class Pool>
int contend(int argc, char** argv, const std::map<std::string, double (*)(shape)>& own = {}) {
  const std::vector<std::string> given(argv, argv + argc);
  if (given.size() != 6) {
    std::cerr << "usage: " << given[0] << " WORKLOAD PRODUCERS WORKERS CAPACITY AMOUNT\n";
    return 2;
  }
  const shape size{.producers = std::stoul(given[2]),
                   .workers = std::stoul(given[3]),
                   .capacity = std::stoul(given[4])};
  const std::string& workload = given[1];
  std::cout << (own.contains(workload) ? own.at(workload)(size)
                                       : measure<Pool>(workload, size, std::stoul(given[5])))
            << '\n';
  return 0;
}

}  // namespace millrace::bench
