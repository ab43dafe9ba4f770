// Adaptive threads against fixed sizes, on a downstream that serves 4, then 24, then 8 calls at a
// time and slows down when pushed past that.
//
//     bench_adaptive [SECONDS_A_PHASE]
//
// The tasks sleep, so all the pools run at once, each with a downstream of its own. A phase counts
// from its first moment, the search included. The fixed pools are told of each change.

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <iostream>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include <millrace/adaptive_threads.hpp>

#include "adaptive/downstream.hpp"
#include "support/figures.hpp"

namespace millrace::bench {
namespace {

using test::downstream;

constexpr std::array<std::size_t, 3> capacities = {4, 24, 8};
constexpr std::array shares_of_capacity = {0.75, 1.0, 1.25};  // The fixed sizes.
constexpr std::uint64_t adaptive_runs = 5;

// A pool that never runs out of calls to make: fixed at a share of the capacity, or else adaptive.
class contender {
 public:
  contender(downstream::habits way, std::optional<double> share)
      : share_(share), database_(capacities[0], way) {
    if (!share) {
      sizer_.emplace(pool_);
    }
  }

  void begin_phase(std::size_t capacity) {
    database_.set_capacity(capacity);
    if (share_) {
      pool_.resize({.max_threads = std::lround(*share_ * static_cast<double>(capacity))});
    }
    start_ = latest_ = pool_.stats();
    thread_seconds_ = 0;
  }

  void feed_and_sample() {
    while (pool_.try_post([this] { database_.call(); }) == admission::accepted) {
    }
    const pool_stats before = std::exchange(latest_, pool_.stats());
    thread_seconds_ += static_cast<double>(latest_.max_threads) * seconds_after(before);
  }

  double throughput() const {
    return static_cast<double>(latest_.completed - start_.completed) / seconds_after(start_);
  }
  double mean_threads() const { return thread_seconds_ / seconds_after(start_); }

  ~contender() { pool_.shutdown_now(); }

 private:
  double seconds_after(const pool_stats& then) const {
    return std::chrono::duration<double>(latest_.uptime - then.uptime).count();
  }

  std::optional<double> share_;
  downstream database_;
  thread_pool pool_{{.core_threads = 1, .max_threads = 64}};
  std::optional<adaptive_threads> sizer_;
  pool_stats start_;
  pool_stats latest_;
  double thread_seconds_ = 0;
};

class workload {
 public:
  workload(std::string name, downstream::habits way) : name_(std::move(name)) {
    for (const double share : shares_of_capacity) {
      fixed_.emplace_back(way, share);
    }
    for (way.seed = 1; way.seed <= adaptive_runs; ++way.seed) {
      adaptive_.emplace_back(way, std::nullopt);
    }
  }

  void for_each_contender(auto action) {
    std::ranges::for_each(fixed_, action);
    std::ranges::for_each(adaptive_, action);
  }

  void report(std::size_t capacity) const {
    const contender& best = *std::ranges::max_element(fixed_, {}, &contender::throughput);
    figures throughput;
    figures threads;
    for (const contender& each : adaptive_) {
      throughput.add(100 * each.throughput() / best.throughput());
      threads.add(each.mean_threads() / best.mean_threads());
    }
    std::cout << "| " << capacity << " | " << name_ << " | " << std::lround(best.mean_threads())
              << " | " << rounded(best.throughput()) << " | " << throughput.text() << " | "
              << threads.text() << " |\n"
              << std::flush;
  }

 private:
  std::string name_;
  std::deque<contender> fixed_;
  std::deque<contender> adaptive_;
};

void run(double phase_seconds) {
  workload workloads[] = {{"steady", {.mean_seconds = 0.02}},
                          {"varied", {.mean_seconds = 0.02, .variation = 1.5}}};
  std::cout << "| Downstream serves | Task times | Best fixed size | Its tasks/s "
               "| Adaptive: % of its throughput | Adaptive: times its threads |\n"
               "|---|---|---|---|---|---|\n";
  for (const std::size_t capacity : capacities) {
    for (workload& each : workloads) {
      each.for_each_contender([&](contender& pool) { pool.begin_phase(capacity); });
    }
    for (const auto start = std::chrono::steady_clock::now();
         seconds_since(start) < phase_seconds;) {
      for (workload& each : workloads) {
        each.for_each_contender([](contender& pool) { pool.feed_and_sample(); });
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    for (const workload& each : workloads) {
      each.report(capacity);
    }
  }
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  const double phase_seconds = argc > 1 ? std::strtod(argv[1], nullptr) : 30;
  if (argc > 2 || !(phase_seconds >= 1)) {
    std::cerr << "usage: bench_adaptive [SECONDS_A_PHASE], at least 1\n";
    return 2;
  }
  millrace::bench::run(phase_seconds);
}
