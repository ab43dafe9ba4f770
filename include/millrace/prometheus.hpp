#pragma once

// Optional: a program that includes this links prometheus-cpp itself. For consumers and their
// queues, see <millrace/prometheus_consumer.hpp>.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <millrace/detail/metric_families.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace {

/// Reports the stats() of pools to Prometheus, each under the label `pool="its name"`.
///
/// Use one collector for all the pools behind an endpoint, since a scrape may name each metric only
/// once. Pools are read when scraped, and pay nothing in between.
///
/// Thread safety: safe.
class pool_collector final : public prometheus::Collectable {
  struct roster {
    std::mutex mutex;  // Held through a scrape, so that no pool leaves while it is read.
    std::map<std::string, const thread_pool*> pools;
  };

  struct remover {
    std::shared_ptr<roster> from;

    void operator()(const thread_pool* pool) const noexcept {
      const std::scoped_lock lock(from->mutex);
      from->pools.erase(pool->name());
    }
  };

 public:
  /// Keeps a pool in the reports. It must not outlive the pool, and may outlive the collector.
  class [[nodiscard]] registration {
    friend pool_collector;

    registration(const thread_pool& pool, remover leave) : pool_(&pool, std::move(leave)) {}

    std::unique_ptr<const thread_pool, remover> pool_;
  };

  /// Throws std::invalid_argument if a pool of the same name is registered.
  registration add(const thread_pool& pool) {
    const std::scoped_lock lock(roster_->mutex);
    if (!roster_->pools.emplace(pool.name(), &pool).second) {
      throw std::invalid_argument("millrace: the collector already has a pool with the name '" +
                                  pool.name() + "'");
    }
    return {pool, {roster_}};
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    scrape all;
    const std::scoped_lock lock(roster_->mutex);
    for (const auto& [name, pool] : roster_->pools) {
      all.add_pool(name, pool->stats());
    }
    return std::move(all).families();
  }

 private:
  class scrape {
   public:
    void add_pool(const std::string& name, const pool_stats& now) {
      pool_ = name;
      gauge("threads", "Threads alive.", now.threads);
      gauge("core_threads", "Threads that stay however idle.", now.core_threads);
      gauge("max_threads", "The limit on threads.", now.max_threads);
      gauge("places", "The limit on unfinished tasks and permits.", now.places);
      gauge("running_tasks", "Tasks that have started.", now.running);
      gauge("queued_tasks", "Tasks that hold a place and have not started.", now.queued);
      waiting("thread", now.queued - std::min(now.queued, now.waiting_for_key +
                                                              now.waiting_for_rate + now.delayed));
      waiting("key", now.waiting_for_key);
      waiting("rate", now.waiting_for_rate);
      waiting("time", now.delayed);
      gauge("keys", "Keys that hold a place, or whose rate remembers a start.", now.keys);
      rate("rate_limit_per_second", "The limit on starts, for all tasks together.", now.rate);
      rate("key_rate_limit_per_second", "The limit on starts, for each key.", now.per_key.rate);
      gauge("reserved_places", "Places held by permits.", now.reserved);
      gauge("blocked_submitters", "Submitters waiting for a place in the pool or in a key.",
            now.blocked);
      gauge("held_bytes", "Declared weight of unfinished tasks and permits.", now.bytes);
      gauge("budget_bytes", "The limit on declared weight.", now.byte_budget);

      counter("offered_tasks_total", "Tasks offered.", now.offered);
      // Failures are not taken out of the completed: the two are read moments apart, so their
      // difference could fall, which Prometheus would take for a restart.
      counter("failed_tasks_total", "Completed tasks that threw.", now.failed);
      counter("caller_run_tasks_total", "Completed tasks run by a submitter.", now.ran_in_caller);
      outcome("completed", now.completed);
      outcome("refused", now.refused);
      outcome("cancelled", now.cancelled);
      outcome("dropped", now.dropped);
      outcome("expired", now.expired);
      outcome("handed_back", now.handed_back);
      outcome("diverted", now.diverted);
      counter("thread_failures_total", "Threads that the system refused.", now.thread_failures);
      counter("blocked_seconds_total", "Time that submitters waited.", seconds(now.blocked_time));
      counter("cpu_seconds_total", "CPU time of tasks.", seconds(now.cpu_time));

      const std::uint64_t timed = now.completed - now.ran_in_caller;
      summary("queue_wait_seconds", "Time from acceptance, or the end of a delay, to start.",
              now.queue_wait, timed);
      summary("run_seconds", "Time from start to end.", now.run_time, timed);
    }

    std::vector<prometheus::MetricFamily> families() && { return std::move(families_).take(); }

   private:
    using type = prometheus::MetricType;

    static double seconds(std::chrono::duration<double> time) { return time.count(); }

    prometheus::ClientMetric& series(const std::string& name, const char* help, type kind) {
      prometheus::ClientMetric& added = families_.add("millrace_pool_" + name, help, kind);
      added.label.push_back({"pool", pool_});
      return added;
    }

    void gauge(const char* name, const char* help, std::size_t value) {
      series(name, help, type::Gauge).gauge.value =
          value == unbounded ? std::numeric_limits<double>::infinity() : static_cast<double>(value);
    }

    void waiting(const char* what, std::size_t tasks) {
      prometheus::ClientMetric& added =
          series("waiting_tasks", "Queued tasks by what they wait for.", type::Gauge);
      added.gauge.value = static_cast<double>(tasks);
      added.label.push_back({"reason", what});
    }

    void rate(const char* name, const char* help, const rate_limit& limit) {
      const std::size_t starts = limit.starts.value_or(unbounded);
      series(name, help, type::Gauge).gauge.value =
          starts == unbounded ? std::numeric_limits<double>::infinity()
                              : static_cast<double>(starts) / seconds(limit.per.length());
    }

    template <class Number>
    prometheus::ClientMetric& counter(const char* name, const char* help, Number value) {
      prometheus::ClientMetric& added = series(name, help, type::Counter);
      added.counter.value = static_cast<double>(value);
      return added;
    }

    void outcome(const char* how, std::uint64_t tasks) {
      counter("tasks_total", "Tasks by how they ended.", tasks).label.push_back({"outcome", how});
    }

    void summary(const char* name, const char* help, const time_summary& times,
                 std::uint64_t tasks) {
      series(name, help, type::Summary).summary = {
          tasks,
          seconds(times.total),
          {{0.5, seconds(times.p50)}, {0.9, seconds(times.p90)}, {0.99, seconds(times.p99)}}};
    }

    std::string pool_;
    detail::metric_families families_;
  };

  std::shared_ptr<roster> roster_ = std::make_shared<roster>();
};

}  // namespace millrace
