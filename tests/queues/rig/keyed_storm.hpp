#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/rig/trace_audit.hpp"
#include "queues/rig/worker_process.hpp"

namespace millrace::test {

/// Four workers on messages with keys and retries, under a concurrency limit that is less than
/// their threads. It kills them at random, and restarts each at once.
class keyed_storm {
 public:
  static constexpr std::size_t keys = 40;
  static constexpr std::size_t limit = 20;

  keyed_storm(queue_site site, unsigned seed)
      : site_(std::move(site)), jobs_(site_.open()), random_(seed) {
    jobs_->admin().limit({.concurrency = limit});
  }

  /// Ends with workers that finish what is left. Call it once.
  trace_damage run(int kills) {
    using namespace std::chrono_literals;
    top_up();
    start_all();
    await_work();
    for (int i = 0; i < kills; ++i) {
      std::this_thread::sleep_for(1us * (random_() % 120'000));
      auto& victim = workers_[random_() % workers_.size()];
      kill(*victim);
      victim = std::make_unique<worker_process>(site_, settings_);
      top_up();
    }
    for (auto& each : workers_) {
      each->signal(SIGTERM);
    }
    await_all();
    settings_.until_empty = true;
    start_all();
    await_all();
    return audit_.damage(pushed_, keys, limit);
  }

  [[nodiscard]] std::size_t pushed() const { return pushed_; }

 private:
  static std::chrono::nanoseconds now() {
    return std::chrono::steady_clock::now().time_since_epoch();
  }

  void top_up() {
    constexpr std::size_t batch_size = 10 * keys;
    if (jobs_->counts().ready >= batch_size) {
      return;
    }
    std::vector<message> batch;
    for (; batch.size() < batch_size; ++pushed_) {
      batch.push_back({.body = "trace " + std::to_string(pushed_),
                       .key = std::to_string(pushed_ % keys),
                       .priority = static_cast<int>(random_() % 3)});
    }
    jobs_->push_all(batch);
  }

  void start_all() {
    for (auto& each : workers_) {
      each = std::make_unique<worker_process>(site_, settings_);
    }
  }

  // However slow the machine, the kills then come during the work.
  void await_work() const {
    const auto deadline = now() + std::chrono::seconds(30);
    while (std::ranges::all_of(workers_, [](const auto& each) { return each->output().empty(); })) {
      if (now() > deadline) {
        throw std::runtime_error("no worker started a job: " + workers_[0]->errors());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  void kill(worker_process& victim) {
    const auto killed = now();  // Its jobs ran at least until now, so no overlap is made up.
    victim.signal(SIGKILL);
    if (victim.wait() != 128 + SIGKILL) {
      throw std::runtime_error("a worker ended by itself: " + victim.errors());
    }
    audit_.add(victim.output(), killed);
  }

  // One that has only just started may not be catching SIGTERM yet.
  void await_all() {
    for (auto& each : workers_) {
      if (const int status = each->wait(); status != 0 && status != 128 + SIGTERM) {
        throw std::runtime_error("a worker failed: " + each->errors());
      }
      audit_.add(each->output(), {});
    }
  }

  const queue_site site_;
  const std::unique_ptr<queue> jobs_;
  std::mt19937 random_;
  worker_settings settings_{
      .threads = 8, .queue_capacity = 2, .backoff = std::chrono::milliseconds(10)};
  std::array<std::unique_ptr<worker_process>, 4> workers_;
  std::size_t pushed_ = 0;
  trace_audit audit_;
};

}  // namespace millrace::test
