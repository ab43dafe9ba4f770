#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <queue>
#include <vector>

#include "simulator/service.hpp"
#include "simulator/virtual_pool.hpp"

namespace millrace::test {

/// Pools that call one service, on a virtual clock.
class world {
 public:
  struct totals {
    double successes = 0;  ///< In a second.
    double threads = 0;    ///< Of all pools, on average.
    /// Failures from overload that a consumer would have made dead letters, given one attempt.
    /// Those of a pool with one thread are left out, since no size would have spared them.
    std::size_t deaths = 0;
    std::size_t failures = 0;
    std::size_t excused = 0;  ///< Of the failures.
    std::size_t moves = 0;    ///< Changes of the first pool's home.
    double time_at_home = 0;  ///< The first pool's share.
  };

  world(std::size_t capacity, service::habits way) : downstream(capacity, way), random_(way.seed) {}

  void add_pool(std::size_t threads, std::optional<adaptive::size_range> limits = {}) {
    pools.emplace_back(threads, limits);
  }

  totals run(double seconds);

  service downstream;
  std::vector<virtual_pool> pools;
  /// Tasks in a second for each pool. Without it there is always another.
  std::optional<double> demand;
  bool is_monitored = false;

 private:
  struct call {
    double end = 0;
    std::uint64_t serial = 0;  // Settles ties.
    double start = 0;
    std::size_t pool = 0;
    service::outcome how{};

    bool operator>(const call& other) const {
      return end != other.end ? end > other.end : serial > other.serial;
    }
  };

  void start_calls(std::size_t pool);
  void finish_calls_until(double time, totals& seen);

  chance random_;
  double now_ = 0;
  double stalled_ = 0;  // The pools' clock is this far ahead of the service's.
  std::uint64_t ticks_ = 0;
  std::uint64_t serial_ = 0;
  std::vector<double> waiting_;  // For each pool, under a demand.
  std::priority_queue<call, std::vector<call>, std::greater<>> calls_;
};

}  // namespace millrace::test
