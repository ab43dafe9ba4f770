// How near a pool comes to its rate, and whether it ever passes it.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <vector>

#include <millrace/thread_pool.hpp>

#include "pool/scheduling/trial.hpp"
#include "pool/workloads.hpp"

namespace millrace::bench {
namespace {

// In seconds and in order, for a second's worth of tasks after the burst.
std::vector<double> start_times(std::size_t rate, std::size_t burst) {
  std::vector<double> times(burst + rate);
  std::atomic<std::size_t> started = 0;  // Only hands out slots; the pool's end publishes them.
  {
    thread_pool pool(
        {.max_threads = 2, .prestart = true, .rate = {.starts = rate, .burst = burst}});
    const auto origin = clock::now();
    for (std::size_t task = 0; task < times.size(); ++task) {
      pool.post([&] {
        const double now = seconds_since(origin);
        times[started.fetch_add(1, std::memory_order_relaxed)] = now;
      });
    }
    pool.wait_idle();
  }
  std::ranges::sort(times);
  return times;
}

// The most by which the starts of any span exceed burst + T * rate. With a start's lead being its
// number less its time's allowance, a span's excess follows from the leads at its two ends.
double worst_excess(const std::vector<double>& times, double rate, double burst) {
  double least_lead = HUGE_VAL;
  double worst = -HUGE_VAL;
  for (std::size_t number = 0; number < times.size(); ++number) {
    const double lead = static_cast<double>(number) - (times[number] * rate);
    least_lead = std::min(least_lead, lead);
    worst = std::max(worst, lead - least_lead + 1 - burst);
  }
  return worst;
}

// The percentage of the rate achieved, and the worst excess in tasks.
std::vector<double> keep_to_a_rate(const std::vector<std::size_t>& given) {
  const std::vector<double> times = start_times(given.at(0), given.at(1));
  return {100 / (times.back() - times.front()),
          worst_excess(times, static_cast<double>(given[0]), static_cast<double>(given[1]))};
}

}  // namespace

trial_list rate_trials() {
  return {{"rate", keep_to_a_rate}};
}

}  // namespace millrace::bench
