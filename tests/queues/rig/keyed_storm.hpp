#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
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

struct storm_plan {
  std::chrono::microseconds mean_pause = std::chrono::milliseconds(60);  ///< Before each kill.
  /// Told how many kills there have been, once the victim's replacement is started. The queue must
  /// be usable again when it returns.
  std::function<void(int)> after_kill = [](int) {};
};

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
  trace_damage run(int kills, const storm_plan& plan = {}) {
    std::uniform_int_distribution<std::chrono::microseconds::rep> pause(
        0, 2 * plan.mean_pause.count());
    top_up();
    start_all();
    // However slow the machine, the kills then come during the work.
    await("no worker started a job", [&] { return printed() > 0; });
    for (int i = 0; i < kills; ++i) {
      std::this_thread::sleep_for(std::chrono::microseconds(pause(random_)));
      auto& victim = workers_[random_() % workers_.size()];
      kill(*victim);
      victim = std::make_unique<worker_process>(site_, settings_);
      top_up();
      plan.after_kill(i + 1);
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

  /// For an after_kill that takes a server down. Returns once jobs are running and every worker
  /// has joined the queue, since one that finds no server at its start gives up.
  void await_traffic() {
    await("a worker did not join the queue", [&] { return all_have_joined(); });
    const std::size_t before = printed();
    await("the workers stopped working", [&] {
      top_up();
      return printed() > before;
    });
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

  std::size_t printed() const {
    std::size_t bytes = 0;
    for (const auto& each : workers_) {
      bytes += each->output().size();
    }
    return bytes;
  }

  bool all_have_joined() const {
    const std::vector<worker_info> joined = jobs_->admin().status().workers;
    return std::ranges::all_of(workers_, [&](const auto& each) {
      return std::ranges::count(joined, each->id(), &worker_info::process) > 0;
    });
  }

  void await(std::string complaint, const std::function<bool()>& condition) const {
    const auto deadline = now() + std::chrono::seconds(60);
    while (!condition()) {
      if (now() > deadline) {
        for (const auto& each : workers_) {
          complaint += '\n' + each->errors();
        }
        throw std::runtime_error(complaint);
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
