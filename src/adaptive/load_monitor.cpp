// Gathers the evidence for a diagnosis.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <millrace/diagnosis.hpp>

#include "adaptive/period.hpp"
#include "adaptive/scheduler.hpp"
#include "adaptive/ticker.hpp"
#include "adaptive/verdict.hpp"
#include "pool/feeding.hpp"

namespace millrace {
namespace {

bool same_rates_and_key_limits(const pool_stats& a, const pool_stats& b) {
  const auto same = [](const rate_limit& x, const rate_limit& y) {
    return x.starts == y.starts && x.per == y.per && x.burst == y.burst;
  };
  return same(a.rate, b.rate) && same(a.per_key.rate, b.per_key.rate) &&
         a.per_key.concurrency == b.per_key.concurrency && a.per_key.places == b.per_key.places;
}

}  // namespace

class load_monitor::recorder {
 public:
  recorder(const thread_pool& pool, monitor_options options)
      : pool_(pool),
        options_(std::move(options)),
        latest_(read_pool()),
        busy_answers_(detail::busy_answers(pool)),
        saw_start_(latest_.completed == 0),
        ticker_(adaptive::start_ticker("monitor", std::chrono::milliseconds(50), [this] {
          const std::scoped_lock lock(mutex_);
          return record();
        })) {}

  adaptive::evidence gather() {
    const std::scoped_lock lock(mutex_);
    record();
    adaptive::evidence seen{
        .latest = latest_, .cpus = available_cpus(), .quickest_at_start = quickest_at_start_};
    for (const entry& each : history_) {
      seen.spells.push_back(each.what);
    }
    // The kernel counts idle time in hundredths of a second.
    const double watched = adaptive::to_seconds(latest_.uptime - history_.front().began);
    const auto idle_before = history_.front().idle_cpu_time;
    if (const auto idle_now = adaptive::idle_cpu_time(); idle_now && idle_before && watched > 0.1) {
      seen.idle_cpus = (*idle_now - *idle_before) / watched;
    }
    if (!options_.outside_cpu_time) {
      seen.cpu_contention = adaptive::cpu_contention();
    }
    return seen;
  }

 private:
  struct entry {
    adaptive::spell what;
    // Both as of the entry's first record.
    std::chrono::nanoseconds began;
    std::optional<double> idle_cpu_time;
  };

  pool_stats read_pool() const {
    pool_stats now = pool_.stats();
    if (options_.outside_cpu_time) {
      now.cpu_time += options_.outside_cpu_time();
    }
    return now;
  }

  // Adds what has happened since the last call. False if that is nothing.
  bool record() {
    // The window moves on by a whole entry at a time.
    constexpr int entries_in_window = 16;
    constexpr std::size_t most_entries = 1024;

    pool_stats before = std::exchange(latest_, read_pool());
    if (!same_rates_and_key_limits(before, latest_)) {
      // What the old limits held back says nothing about the new ones.
      history_.clear();
      before = latest_;
    }
    const std::size_t size = before.max_threads == latest_.max_threads ? before.max_threads : 0;
    const std::chrono::nanoseconds window = options_.window.length();
    if (history_.empty() || history_.back().what.size != size ||
        latest_.uptime - history_.back().began > window / entries_in_window) {
      history_.push_back({{size, {}}, latest_.uptime, adaptive::idle_cpu_time()});
    }
    history_.back().what.load += adaptive::period::between(before, latest_);
    const std::uint64_t busy_before = std::exchange(busy_answers_, detail::busy_answers(pool_));
    history_.back().what.load.busy_answers += static_cast<double>(busy_answers_ - busy_before);

    while (history_.size() > 1 && latest_.uptime - history_[1].began >= window) {
      history_.pop_front();
    }
    if (history_.size() > most_entries) {
      history_[0].what = {0, history_[0].what.load += history_[1].what.load};
      history_.erase(history_.begin() + 1);
    }
    if (saw_start_ && quickest_at_start_ == 0) {
      quickest_at_start_ = adaptive::to_seconds(latest_.run_time.min);
    }
    return adaptive::was_active(before, latest_);
  }

  const thread_pool& pool_;
  const monitor_options options_;

  std::mutex mutex_;  // Guards the next five.
  pool_stats latest_;
  std::uint64_t busy_answers_;
  bool saw_start_;
  double quickest_at_start_ = 0;
  std::deque<entry> history_;

  std::jthread ticker_;  // Last, so that it stops first.
};

load_monitor::load_monitor(const thread_pool& pool, monitor_options options) {
  if (options.window == interval{}) {
    throw std::invalid_argument("millrace: window must be more than zero");
  }
  recorder_ = std::make_unique<recorder>(pool, std::move(options));
}

load_monitor::~load_monitor() = default;

diagnosis load_monitor::diagnose() const {
  return adaptive::diagnose(recorder_->gather());
}

}  // namespace millrace
