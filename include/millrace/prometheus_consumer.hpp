#pragma once

// Optional: a program that includes this links prometheus-cpp itself, and millrace::queues.

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <prometheus/collectable.h>
#include <prometheus/metric_family.h>

#include <millrace/consumer.hpp>
#include <millrace/detail/metric_families.hpp>
#include <millrace/detail/queue_counter.hpp>
#include <millrace/queue.hpp>

namespace millrace {

namespace detail {
struct consumer_collector_access;
}

/// Reports the stats() of consumers to Prometheus, with the depth and age of their queues. One that
/// is given a name has the label `consumer="its name"`.
///
/// Use one collector for all the consumers behind an endpoint, since a scrape may name each metric
/// only once. Queues are read when scraped. What a queue can't tell, or does not tell in time, is
/// left out, so a silent broker never costs a scrape its other figures.
///
/// Thread safety: safe.
class consumer_collector final : public prometheus::Collectable {
  struct entry {
    std::string name;
    const consumer& worker;
    detail::queue_counter& counter;
    std::unique_ptr<detail::queue_counter> own_counter;
    std::stop_source leaving{};
  };

  struct roster {
    std::mutex mutex;  // Held through a scrape, so that no consumer leaves while it is read.
    std::map<std::string, const entry*> entries;
  };

  struct remover {
    std::shared_ptr<roster> from;

    void operator()(entry* removed) const noexcept {
      const std::unique_ptr<entry> freed_after_the_lock(removed);
      removed->leaving.request_stop();
      const std::scoped_lock lock(from->mutex);
      from->entries.erase(removed->name);
    }
  };

 public:
  /// Keeps a consumer in the reports. It must not outlive the consumer or the queue, and may
  /// outlive the collector. Its destructor waits for a count that the queue has begun.
  class [[nodiscard]] registration {
    friend consumer_collector;

    registration(entry* added, remover leave) : entry_(added, std::move(leave)) {}

    std::unique_ptr<entry, remover> entry_;
  };

  /// A scrape waits no longer than `timeout` for all the queues together.
  explicit consumer_collector(interval timeout = std::chrono::seconds(2)) : timeout_(timeout) {}

  /// Throws std::invalid_argument if a consumer of the same name is registered.
  registration add(const consumer& worker, queue& source, std::string name = {}) {
    auto counter = std::make_unique<detail::queue_counter>(source);
    detail::queue_counter& used = *counter;
    return enter({std::move(name), worker, used, std::move(counter)});
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    const auto deadline = timeout_.after(std::chrono::steady_clock::now());
    const std::scoped_lock lock(roster_->mutex);
    // All are asked first, so that a silent queue takes no time from the others.
    std::vector<std::pair<const entry*, std::uint64_t>> questions;
    questions.reserve(roster_->entries.size());
    for (const auto& [name, each] : roster_->entries) {
      questions.emplace_back(each, each->counter.ask());
    }
    detail::metric_families all;
    for (const auto& [each, question] : questions) {
      const report about{all, each->name};
      about.add_queue(each->counter.answer(question, deadline, each->leaving.get_token()));
      about.add_consumer(each->worker.stats());
    }
    return std::move(all).take();
  }

 private:
  friend detail::consumer_collector_access;

  struct report {
    detail::metric_families& to;
    const std::string& name;

    void add_consumer(const consumer_stats& now) const {
      outcome("done", now.done);
      outcome("retried", now.retried);
      outcome("dead", now.dead);
      outcome("given_back", now.given_back);
      outcome("deferred", now.deferred);
      outcome("cancelled", now.cancelled);
      gauge("millrace_held_messages", "Messages taken and not yet settled.", now.held);
      gauge("millrace_running_messages", "Messages in a handler.", now.running);
    }

    void add_queue(const detail::queue_reading& now) const {
      depth("ready", now.counts.ready);
      depth("in_flight", now.counts.in_flight);
      depth("delayed", now.counts.delayed);
      depth("dead", now.counts.dead);
      if (now.oldest_ready_age) {
        gauge("millrace_queue_oldest_ready_age_seconds", "The age of the oldest ready message.",
              std::chrono::duration<double>(now.oldest_ready_age->length()).count());
      }
      if (now.paused) {
        gauge("millrace_queue_paused", "1 while the queue is paused.", *now.paused ? 1 : 0);
      }
    }

    void outcome(const char* how, std::uint64_t deliveries) const {
      prometheus::ClientMetric& added =
          series("millrace_deliveries_total", "Deliveries by how they ended.",
                 prometheus::MetricType::Counter);
      added.counter.value = static_cast<double>(deliveries);
      added.label.push_back({"outcome", how});
    }

    void depth(const char* state, std::optional<std::uint64_t> messages) const {
      if (messages) {
        gauge("millrace_queue_messages", "Messages in the queue by state.", *messages)
            .label.push_back({"state", state});
      }
    }

    template <class Number>
    prometheus::ClientMetric& gauge(const char* metric, const char* help, Number value) const {
      prometheus::ClientMetric& added = series(metric, help, prometheus::MetricType::Gauge);
      added.gauge.value = static_cast<double>(value);
      return added;
    }

    prometheus::ClientMetric& series(const char* metric, const char* help,
                                     prometheus::MetricType kind) const {
      prometheus::ClientMetric& added = to.add(metric, help, kind);
      if (!name.empty()) {
        added.label.push_back({"consumer", name});
      }
      return added;
    }
  };

  registration enter(entry wanted) {
    auto added = std::make_unique<entry>(std::move(wanted));
    const std::scoped_lock lock(roster_->mutex);
    if (!roster_->entries.emplace(added->name, added.get()).second) {
      throw std::invalid_argument("millrace: the collector already has a consumer with the name '" +
                                  added->name + "'");
    }
    return {added.release(), {roster_}};
  }

  interval timeout_;
  std::shared_ptr<roster> roster_ = std::make_shared<roster>();
};

/// For the millrace command, which has a counter already and must never wait for it.
struct detail::consumer_collector_access {
  static consumer_collector::registration add(consumer_collector& to, const consumer& worker,
                                              queue_counter& counter) {
    return to.enter({{}, worker, counter, nullptr});
  }
};

/// While it lives, an endpoint such as a prometheus::Exposer reports one consumer and its queue,
/// which must outlive it. For several behind one endpoint, share a consumer_collector.
///
/// Thread safety: it has no members to call.
class consumer_metrics {
 public:
  template <class Endpoint>
  consumer_metrics(Endpoint& endpoint, const consumer& worker, queue& source)
      : collector_(std::make_shared<consumer_collector>()),
        registration_(collector_->add(worker, source)) {
    endpoint.RegisterCollectable(collector_);
  }

 private:
  std::shared_ptr<consumer_collector> collector_;
  consumer_collector::registration registration_;
};

}  // namespace millrace
