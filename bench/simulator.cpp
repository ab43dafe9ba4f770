// The adaptive size and the diagnosis on generated workloads, on a virtual clock.
//
//     bench_simulator [LOADS_A_FAMILY]
//     bench_simulator --series            the data of docs/adaptive.png, as CSV

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "simulator/diagnosing.hpp"
#include "simulator/scoring.hpp"
#include "simulator/workloads.hpp"

namespace millrace::bench {
namespace {

using namespace millrace::test;

// The controller was tuned on lower seeds.
constexpr std::uint64_t first_seed = 5000;

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size() - 1))];
}

void report_sizes(const family& kind, std::uint64_t loads) {
  std::vector<double> successes;
  std::vector<double> threads;
  std::vector<double> recoveries;
  std::size_t too_many = 0;
  std::size_t deadly = 0;
  for (std::uint64_t seed = first_seed; seed < first_seed + loads; ++seed) {
    const score each = score_of(kind.generate(seed));
    successes.push_back(100 * each.successes);
    threads.push_back(each.threads);
    if (each.recovery) {
      recoveries.push_back(*each.recovery);
    }
    too_many += each.has_too_many_threads ? 1U : 0U;
    deadly += each.deaths > 0 ? 1U : 0U;
  }
  const auto under = [&](double percent) {
    return std::ranges::count_if(successes, [&](double each) { return each < percent; });
  };
  std::cout << "| " << kind.name << " | " << std::lround(quantile(successes, 0.5)) << " | "
            << std::lround(quantile(successes, 0)) << " | " << under(90) << " | " << under(80)
            << " | " << std::round(100 * quantile(threads, 0.5)) / 100 << " | " << too_many << " | "
            << deadly << " | ";
  if (!recoveries.empty()) {
    std::cout << std::lround(quantile(recoveries, 0.5)) << ", "
              << std::lround(quantile(recoveries, 0.9)) << ' ';
  }
  std::cout << "|\n" << std::flush;
}

void report_verdicts(const char* name, setup how, std::uint64_t loads) {
  std::size_t heard = 0;
  std::size_t unknown = 0;
  std::size_t wrong = 0;
  for (const family& kind : families()) {
    for (std::uint64_t seed = first_seed; seed < first_seed + loads; ++seed) {
      if (const auto each = diagnose(kind.generate(seed), how)) {
        ++heard;
        unknown += each->is_unknown() ? 1U : 0U;
        if (each->is_wrong()) {
          ++wrong;
          std::cerr << kind.name << ", seed " << seed << ": " << each->found.sentence << '\n';
        }
      }
    }
  }
  std::cout << "| " << name << " | " << heard << " | " << wrong << " | "
            << (100 * unknown + heard / 2) / std::max<std::size_t>(heard, 1) << "% |\n";
}

void report(std::uint64_t loads) {
  std::cout << "| The service | Successes: median % | Worst % | Loads under 90% | Under 80% "
               "| Threads: median | Loads with too many | Loads with a dead letter "
               "| Recovery: median, 90th percentile |\n|---|---|---|---|---|---|---|---|---|\n";
  for (const family& kind : families()) {
    report_sizes(kind, loads);
  }
  std::cout << "\n| The pool | Loads | Wrong | Unknown |\n|---|---|---|---|\n";
  report_verdicts("Is adaptive", setup::adaptive, loads);
  report_verdicts("Is resized once", setup::resized, loads);
  report_verdicts("Is short of work", setup::starved, loads);
  report_verdicts("Stays at one size, too small", setup::too_few, loads);
  report_verdicts("Stays at one size, too large", setup::too_many, loads);
}

void write_series() {
  using enum service::overload;
  std::cout << "service,task_times,capacity,threads,successes\n";
  for (const service::overload when_full : {queues, refuses, times_out}) {
    constexpr double seconds = 0.05;
    world running(1, {.mean_seconds = seconds, .variation = 0.3, .when_full = when_full});
    running.add_pool(2, adaptive::size_range{1, 64});
    int elapsed = 0;
    for (const std::size_t capacity : {10U, 28U, 6U}) {
      running.downstream.set_capacity(capacity);
      for (const int end = elapsed + 500; elapsed < end; elapsed += 2) {
        const world::totals seen = running.run(2 * seconds);
        std::cout << static_cast<int>(when_full) << ',' << elapsed << ',' << capacity << ','
                  << seen.threads << ',' << seen.successes * seconds << '\n';
      }
    }
  }
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string_view("--series")) {
    millrace::bench::write_series();
    return 0;
  }
  const long loads = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 100;
  if (argc > 2 || loads < 1) {
    std::cerr << "usage: bench_simulator [LOADS_A_FAMILY | --series]\n";
    return 2;
  }
  millrace::bench::report(static_cast<std::uint64_t>(loads));
}
