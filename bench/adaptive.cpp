// Adaptive threads against the best fixed size, with real threads, on the simulator's workloads.
//
//     bench_adaptive [LOADS_A_FAMILY]
//
// The tasks sleep, so several loads run at once, each with a service of its own and a fixed pool
// beside it. The simulator says which size that pool has.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <exception>
#include <future>
#include <iostream>
#include <optional>
#include <stop_token>
#include <thread>
#include <vector>

#include <millrace/adaptive_threads.hpp>

#include "simulator/downstream.hpp"
#include "simulator/scoring.hpp"
#include "simulator/workloads.hpp"
#include "support/figures.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using test::downstream;
using test::workload;

constexpr std::uint64_t first_seed = 5000;
constexpr double task_seconds = 0.02;
constexpr auto settling = 8s;
constexpr auto measuring = 24s;

// A pool that never runs out of calls to make.
class caller {
 public:
  caller(downstream& service, std::optional<std::size_t> fixed_size)
      : pool_({.core_threads = 1,
               .max_threads = fixed_size.value_or(workload::most_threads),
               .queue_capacity = 64,
               .hooks = {.on_error = [](const std::exception_ptr&) {}}}) {
    if (!fixed_size) {
      sizer_.emplace(pool_);
    }
    producer_ = std::jthread([this, &service](const std::stop_token& stop) {
      while (pool_.try_post([&] { service.call(); }, stop) == admission::accepted) {
      }
    });
  }

  ~caller() { pool_.shutdown_now(); }

  pool_stats stats() const { return pool_.stats(); }

 private:
  thread_pool pool_;
  std::optional<adaptive_threads> sizer_;
  std::jthread producer_;
};

struct result {
  double successes = 0;
  double threads = 0;
};

result run(const workload& load, std::optional<std::size_t> fixed_size) {
  downstream service(load.capacity, load.way);
  std::deque<caller> callers;
  for (std::size_t pool = 0; pool < (fixed_size ? 1 : load.pools); ++pool) {
    callers.emplace_back(service, fixed_size);
  }
  std::this_thread::sleep_for(settling);
  service.change([&](test::service& model) { test::change(load, model); });
  std::this_thread::sleep_for(settling);

  const auto successes = [&] {
    double sum = 0;
    for (const caller& each : callers) {
      const pool_stats now = each.stats();
      sum += static_cast<double>(now.completed - now.failed);
    }
    return sum;
  };
  constexpr int samples = 480;
  result seen{.successes = -successes()};
  const auto start = std::chrono::steady_clock::now();
  for (int sample = 1; sample <= samples; ++sample) {
    std::this_thread::sleep_until(start +
                                  (sample * std::chrono::milliseconds(measuring) / samples));
    for (const caller& each : callers) {
      seen.threads += static_cast<double>(each.stats().max_threads) / samples;
    }
  }
  seen.successes += successes();
  return seen;
}

void report(const test::family& kind, std::uint64_t loads) {
  std::vector<std::future<result>> adaptive;
  std::vector<std::future<result>> fixed;
  for (std::uint64_t seed = first_seed; seed < first_seed + loads; ++seed) {
    workload load = kind.generate(seed);
    load.later_seconds *= task_seconds / load.way.mean_seconds;
    load.way.mean_seconds = task_seconds;
    adaptive.push_back(std::async(std::launch::async, run, load, std::nullopt));
    fixed.push_back(std::async(std::launch::async, run, load, best_fixed_size(load).threads));
  }
  figures successes;
  figures threads;
  for (std::size_t index = 0; index < loads; ++index) {
    const result found = adaptive[index].get();
    const result best = fixed[index].get();
    successes.add(100 * found.successes / best.successes);
    threads.add(found.threads / best.threads);
  }
  std::cout << "| " << kind.name << " | " << successes.text() << " | " << threads.text() << " |\n"
            << std::flush;
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  const long loads = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 5;
  if (argc > 2 || loads < 1) {
    std::cerr << "usage: bench_adaptive [LOADS_A_FAMILY]\n";
    return 2;
  }
  std::cout << "| The service | Successes, % | Threads, as a multiple |\n|---|---|---|\n";
  for (const millrace::test::family& kind : millrace::test::families()) {
    // A plain pool has no retry_after.
    if (kind.generate(1).way.when_full != millrace::test::service::overload::says_busy) {
      millrace::bench::report(kind, static_cast<std::uint64_t>(loads));
    }
  }
}
