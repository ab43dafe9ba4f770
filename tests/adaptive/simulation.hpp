#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <queue>
#include <random>
#include <vector>

#include "adaptive/controller.hpp"
#include "adaptive/downstream.hpp"

namespace millrace::test {

/// A pool that never runs out of work, its controller and a downstream, in virtual time.
class simulation {
 public:
  struct outcome {
    double throughput = 0;
    double mean_threads = 0;
    std::size_t moves = 0;  ///< Changes of the home size.
    double time_at_home = 0;
  };

  simulation(std::size_t capacity, downstream::habits way, adaptive::controller start)
      : database(capacity, way), state(start), random_(way.seed) {}

  outcome run(double seconds) {
    constexpr double tick = 0.025;
    outcome seen;
    for (const double end = now_ + seconds; now_ < end;) {
      // A stall of the whole machine is time that passes with nothing done.
      const double length = tick + (std::bernoulli_distribution(stalls)(random_) ? tick : 0);
      const double finished = work_until(now_ + tick);
      const auto threads = static_cast<double>(state.threads);
      seen.throughput += finished / seconds;
      seen.mean_threads += threads * tick / seconds;
      seen.time_at_home += state.threads == state.home ? tick / seconds : 0;
      const std::size_t home = state.home;
      state = advance(state, {.length = length,
                              .thread_time = threads * length,
                              .occupied_time = threads * length,
                              .finished = finished});
      seen.moves += state.home != home ? 1 : 0;
    }
    return seen;
  }

  downstream database;
  adaptive::controller state;
  double stalls = 0;  ///< The chance of one in each tick.

 private:
  double work_until(double end) {
    for (double finished = 0;; ++finished) {
      while (running_.size() < state.threads) {
        running_.push(database.book(now_));
      }
      now_ = std::min(running_.top(), end);
      if (running_.top() > end) {
        return finished;
      }
      running_.pop();
    }
  }

  double now_ = 0;
  std::priority_queue<double, std::vector<double>, std::greater<>> running_;
  std::mt19937_64 random_;
};

}  // namespace millrace::test
