#include "simulator/diagnosing.hpp"

#include <algorithm>

#include "simulator/chance.hpp"
#include "simulator/scoring.hpp"
#include "simulator/world.hpp"

namespace millrace::test {
namespace {

constexpr double watching = 200;  // Task times.

double successes_at(const workload& load, std::size_t threads) {
  world fixed(load.capacity, load.way);
  fixed.add_pool(threads);
  return fixed.run(watching * task_time(load)).successes;
}

// By what twice the threads would do.
std::optional<bottleneck> limit_at(const workload& load, std::size_t threads) {
  const bool has_a_knee = load.way.contention + load.way.cached + load.way.flakes == 0;
  if (has_a_knee && (threads > load.capacity || 2 * threads <= load.capacity)) {
    return threads > load.capacity ? bottleneck::downstream : bottleneck::threads;
  }
  const double gain = successes_at(load, 2 * threads) / successes_at(load, threads);
  if (gain > 1.6) {
    return bottleneck::threads;
  }
  return gain < 1.15 ? std::optional(bottleneck::downstream) : std::nullopt;
}

void start_small(const workload& load, world& running, chance& draw) {
  if (draw.happens(1.0 / 3)) {
    const double seconds = load.way.mean_seconds / draw.between(2, 8);
    running.downstream.way().mean_seconds = seconds;
    running.run(draw.of_scale(0.5, 30) * seconds);
    running.downstream.way().mean_seconds = load.way.mean_seconds;
  }
}

}  // namespace

std::optional<hearing> diagnose(const workload& load, setup how) {
  // The truth is that of one pool and one workload. And at a size where every call crawls, more
  // threads do bring more.
  const bool changes = load.later_capacity != 0 || load.later_flakes > 0 || load.later_seconds > 0;
  if (load.pools > 1 || changes || load.way.when_full == service::overload::crawls) {
    return std::nullopt;
  }
  chance draw(load.way.seed);
  const bool is_small = how == setup::too_few || how == setup::starved ||
                        (how == setup::resized && draw.happens(0.5));
  const std::size_t knee = load.way.contention > 0 ? 8 : load.capacity;
  const std::size_t threads = is_small ? knee / 2 : draw.count(2, 4) * knee;
  const std::size_t first = how == setup::resized ? threads / 2 : threads;
  if (first == 0) {
    return std::nullopt;
  }

  world running(load.capacity, load.way);
  running.is_monitored = true;
  std::optional<bottleneck> truth;
  if (how == setup::adaptive) {
    running.add_pool(load.first_threads, adaptive::size_range{1, workload::most_threads});
    truth = limit_at(load, workload::most_threads);
  } else if (how == setup::starved) {
    running.add_pool(threads);
    running.demand = successes_at(load, threads) / 3;
    truth = bottleneck::producer;
  } else {
    running.add_pool(first);
    truth = limit_at(load, threads);
  }
  if (!truth) {
    return std::nullopt;
  }
  start_small(load, running, draw);
  running.run(watching * task_time(load));
  if (how == setup::resized) {
    running.pools.front().resize(threads);
  }
  running.run(watching * task_time(load));
  return hearing{*truth, running.pools.front().diagnose()};
}

}  // namespace millrace::test
