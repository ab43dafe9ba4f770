// Gathers the evidence for a diagnosis.

#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <millrace/diagnosis.hpp>

#include "adaptive/history.hpp"
#include "adaptive/scheduler.hpp"
#include "adaptive/ticker.hpp"
#include "adaptive/verdict.hpp"
#include "pool/feedback.hpp"
#include "pool/feeding.hpp"

namespace millrace {

class load_monitor::recorder {
 public:
  recorder(const thread_pool& pool, monitor_options options)
      : pool_(pool),
        options_(std::move(options)),
        at_start_(pool.stats()),
        feedback_(detail::feedback_of(pool)),
        watch_(feedback_),
        history_(read_pool(), options_.window.length(), adaptive::idle_cpu_time),
        ticker_(adaptive::start_ticker("monitor", std::chrono::milliseconds(50), [this] {
          const std::scoped_lock lock(mutex_);
          const pool_stats before = history_.latest();
          history_.add(read_pool());
          return adaptive::was_active(before, history_.latest());
        })) {}

  adaptive::evidence gather() {
    const std::scoped_lock lock(mutex_);
    history_.add(read_pool());
    adaptive::evidence seen{.spells = history_.spells(),
                            .latest = history_.latest(),
                            .cpus = available_cpus(),
                            .idle_cpus = history_.idle_cpus(),
                            .search = feedback_.finding()};
    if (!options_.outside_cpu_time) {
      seen.cpu_contention = adaptive::cpu_contention();
    }
    if (at_start_.completed == 0 && at_start_.max_threads == seen.latest.max_threads) {
      seen.first_times = feedback_.first_times();
    }
    return seen;
  }

 private:
  adaptive::reading read_pool() const {
    adaptive::reading now{pool_.stats(), feedback_.sums()};
    if (options_.outside_cpu_time) {
      now.stats.cpu_time += options_.outside_cpu_time();
    }
    return now;
  }

  const thread_pool& pool_;
  const monitor_options options_;
  const pool_stats at_start_;
  detail::feedback& feedback_;
  const detail::feedback::watch watch_;

  std::mutex mutex_;  // Guards the next.
  adaptive::history history_;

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
