#pragma once

#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <thread>

#include <millrace/task_group.hpp>
#include <millrace/thread_pool.hpp>

#include "soak/controls/await.hpp"
#include "soak/controls/plan.hpp"
#include "soak/controls/trace.hpp"

namespace millrace::test::soak {

/// Uses a pool's own keys, delays, a periodic task and task groups, and checks their promises.
class pool_work {
 public:
  explicit pool_work(thread_pool& pool)
      : pool_(pool), ticking_(pool.every(period, [this] { tick(); })) {}

  /// Each round has a key that was never used before.
  void run_round() {
    const std::string key = std::string(100, 'k') + std::to_string(++rounds_);
    int turn = 0;  // Only the key guards it.
    task_group group(pool_);
    for (int i = 0; i < 3; ++i) {
      group.post([this, &turn, i] { take_turn(turn, i); }, {.key = key});
    }
    const auto delay = rounds_ % 10 * 1ms;
    group.post([this, due = now() + delay] { require(now() >= due, "a delayed task was early"); },
               {.delay = delay});
    if (rounds_ % 5 == 0) {
      group.post([this] { require(false, "a cancelled task ran"); }, {.key = key, .delay = 1h});
      group.cancel();
      group.wait();
    } else {
      group.wait();
      require(turn == 3, "a group's wait ended before its tasks");
    }
  }

  /// Throws if a promise was broken. Requires that nobody else still uses the pool.
  void finish() {
    await("the periodic task stopped", [this, before = ticks_.load()] { return ticks_ > before; });
    ticking_ = {};
    await("the pool remembers keys that have no tasks", [this] { return pool_.stats().keys == 0; });
    if (const char* const broken = broken_) {
      throw std::runtime_error(broken);
    }
  }

 private:
  static constexpr auto period = 25ms;

  void require(bool holds, const char* complaint) {
    if (!holds) {
      broken_ = complaint;
    }
  }

  void take_turn(int& turn, int mine) {
    require(turn == mine, "the tasks of a pool's key overlapped or lost their order");
    std::this_thread::sleep_for(2ms);
    turn = mine + 1;
  }

  // One run in ten lasts for two periods.
  void tick() {
    require(!is_ticking_.exchange(true), "runs of the periodic task overlapped");
    const std::int64_t count = ++ticks_;
    require(now() >= began_ + count * period, "the periodic task ran too often");
    std::this_thread::sleep_for(count % 10 == 0 ? 2 * period : 0ms);
    is_ticking_ = false;
  }

  thread_pool& pool_;
  const moment began_ = now();
  std::int64_t rounds_ = 0;
  // The atomics order nothing.
  std::atomic<const char*> broken_{nullptr};
  std::atomic<bool> is_ticking_{false};
  std::atomic<std::int64_t> ticks_{0};
  periodic ticking_;  // Last, since it runs on the rest.
};

}  // namespace millrace::test::soak
