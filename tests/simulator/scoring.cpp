#include "simulator/scoring.hpp"

#include <algorithm>
#include <deque>
#include <numeric>
#include <vector>

namespace millrace::test {
namespace {

// In task times.
constexpr double settling = 400;
constexpr double measuring = 1200;

bool is_too_many(double threads, const fixed_size& best) {
  const auto size = static_cast<double>(best.threads);
  return threads > std::max(1.5 * size, size + 2);
}

// Past its capacity a service gives no more, except that cached and failed calls need threads too.
std::vector<std::size_t> sizes_to_try(const workload& load) {
  const std::size_t capacity = load.later_capacity != 0 ? load.later_capacity : load.capacity;
  const bool has_a_knee = load.way.contention + load.way.cached + load.way.flakes == 0;
  if (has_a_knee && load.later_flakes == 0) {
    return {capacity};
  }
  std::vector<std::size_t> sizes;
  const std::size_t most = std::min((2 * capacity) + 2, workload::most_threads);
  for (std::size_t size = load.way.contention > 0 ? 4 : capacity; size < most;) {
    sizes.push_back(size);
    size += (size + 5) / 6;
  }
  sizes.push_back(most);
  return sizes;
}

double recovery_time(const workload& load, const fixed_size& best, world& running) {
  std::deque<double> lately;
  double elapsed = 0;
  for (bool has_recovered = false; !has_recovered && elapsed < settling;) {
    const world::totals seen = running.run(task_time(load));
    elapsed += std::max(std::round(task_time(load) / adaptive::controller::pace), 1.0) *
               adaptive::controller::pace / task_time(load);
    lately.push_back(seen.successes);
    if (lately.size() > 3) {
      lately.pop_front();
      has_recovered = !is_too_many(seen.threads, best) &&
                      std::reduce(lately.begin(), lately.end()) / 3 >= 0.8 * best.successes;
    }
  }
  return elapsed;
}

}  // namespace

fixed_size best_fixed_size(const workload& load) {
  std::vector<fixed_size> tried;
  double most = 0;
  for (const std::size_t size : sizes_to_try(load)) {
    world fixed(load.capacity, load.way);
    change(load, fixed.downstream);
    fixed.add_pool(size);
    tried.push_back({size, fixed.run(measuring * task_time(load)).successes});
    if (tried.back().successes < 0.8 * most) {
      break;
    }
    most = std::max(most, tried.back().successes);
  }
  const auto is_enough = [&](const fixed_size& each) { return each.successes >= 0.97 * most; };
  return {std::ranges::find_if(tried, is_enough)->threads, most};
}

world adaptive_world(const workload& load) {
  world running(load.capacity, load.way);
  // Workers seldom start together.
  for (std::size_t pool = 0; pool < load.pools; ++pool) {
    if (pool > 0) {
      running.run(static_cast<double>(load.way.seed % 64) * load.way.mean_seconds);
    }
    running.add_pool(load.first_threads, adaptive::size_range{1, workload::most_threads});
  }
  return running;
}

bool change(const workload& load, service& model) {
  if (load.later_capacity != 0) {
    model.set_capacity(load.later_capacity);
  }
  if (load.later_flakes > 0) {
    model.way().flakes = load.later_flakes;
  }
  if (load.later_seconds > 0) {
    model.way().mean_seconds = load.later_seconds;
  }
  return load.later_capacity != 0 || load.later_flakes > 0 || load.later_seconds > 0;
}

double task_time(const workload& load) {
  return (load.later_seconds > 0 ? load.later_seconds : load.way.mean_seconds) *
         (1 + (load.way.long_calls * (load.way.long_call - 1)));
}

score score_of(const workload& load) {
  const fixed_size best = best_fixed_size(load);
  world running = adaptive_world(load);
  score result{.deaths = running.run(settling * task_time(load)).deaths};
  if (change(load, running.downstream)) {
    if (load.later_capacity != 0 && load.later_capacity < load.capacity) {
      result.recovery = recovery_time(load, best, running);
    }
    result.deaths += running.run(settling * task_time(load)).deaths;
  }
  const world::totals settled = running.run(measuring * task_time(load));
  result.successes = settled.successes / best.successes;
  result.threads = settled.threads / static_cast<double>(best.threads);
  result.has_too_many_threads = is_too_many(settled.threads, best);
  result.deaths += settled.deaths;
  return result;
}

}  // namespace millrace::test
