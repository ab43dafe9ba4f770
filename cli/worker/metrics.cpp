#include "worker/metrics.hpp"

#include <stdexcept>

#include <fmt/core.h>
#include <prometheus/exposer.h>

#include <millrace/prometheus.hpp>
#include <millrace/prometheus_consumer.hpp>

#include "io/log.hpp"

namespace millrace::cli {
namespace {

prometheus::Exposer listening_on(const std::string& address) {
  try {
    return prometheus::Exposer(address, 1);
  } catch (const std::exception&) {
    // The library's own text says only that its context is null.
    throw std::runtime_error(fmt::format(
        "--metrics: can't listen on {}; the port is in use or privileged, or the host is not this "
        "machine",
        address));
  }
}

}  // namespace

struct metrics_server::parts {
  parts(const std::string& address, const thread_pool& pool, const consumer& worker,
        detail::queue_counter& counter)
      : exposer(listening_on(address)),
        pool_registration(pools->add(pool)),
        consumer_registration(detail::consumer_collector_access::add(*consumers, worker, counter)) {
  }

  // The exposer goes last. It waits for a scrape, which waits for the queue while it is registered.
  prometheus::Exposer exposer;
  std::shared_ptr<pool_collector> pools = std::make_shared<pool_collector>();
  std::shared_ptr<consumer_collector> consumers = std::make_shared<consumer_collector>();
  pool_collector::registration pool_registration;
  consumer_collector::registration consumer_registration;
};

metrics_server::metrics_server(const std::string& address, const thread_pool& pool,
                               const consumer& worker, detail::queue_counter& counter)
    : parts_(std::make_unique<parts>(address, pool, worker, counter)) {
  parts_->exposer.RegisterCollectable(parts_->pools);
  parts_->exposer.RegisterCollectable(parts_->consumers);
  log::info(fmt::format("serving metrics at http://{}:{}/metrics",
                        address.substr(0, address.rfind(':')),
                        parts_->exposer.GetListeningPorts().at(0)));
}

metrics_server::~metrics_server() = default;

}  // namespace millrace::cli
