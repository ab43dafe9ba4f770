#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

#include <sched.h>

#include "support/figures.hpp"

namespace millrace::bench {

/// Nanoseconds for a cache line to go from the first allowed CPU to the second; 0 if there is only
/// one. On a virtual machine it changes whenever the host moves those CPUs.
inline double crossing_time() {
  constexpr int crossings = 40'000;
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) {
    return 0;
  }
  std::atomic<int> crossed = 0;
  std::chrono::steady_clock::time_point start;
  const auto answer = [&](std::size_t cpu, int first) {
    cpu_set_t own{};
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    for (int step = first; step < crossings; step += 2) {
      while (crossed.load(std::memory_order_acquire) != step) {
      }
      if (step == 2) {  // Both threads are running by now.
        start = std::chrono::steady_clock::now();
      }
      crossed.store(step + 1, std::memory_order_release);
    }
  };
  const auto allowed_from = [&](std::size_t cpu) {
    while (!CPU_ISSET(cpu, &allowed)) {
      ++cpu;
    }
    return cpu;
  };
  std::thread first(answer, allowed_from(0), 0);
  std::thread second(answer, allowed_from(allowed_from(0) + 1), 1);
  first.join();
  second.join();
  return seconds_since(start) * 1e9 / crossings;
}

}  // namespace millrace::bench
