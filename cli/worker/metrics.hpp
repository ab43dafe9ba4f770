#pragma once

#include <memory>
#include <string>

#include <millrace/consumer.hpp>
#include <millrace/detail/queue_counter.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace::cli {

/// While it lives, serves a worker's figures to Prometheus. What it is given must outlive it.
///
/// Thread safety: it has no members to call.
class metrics_server {
 public:
  /// `address` is HOST:PORT. Throws std::runtime_error if it can't listen there.
  metrics_server(const std::string& address, const thread_pool& pool, const consumer& worker,
                 detail::queue_counter& counter);
  ~metrics_server();

  metrics_server(const metrics_server&) = delete;
  metrics_server& operator=(const metrics_server&) = delete;

 private:
  struct parts;

  std::unique_ptr<parts> parts_;
};

}  // namespace millrace::cli
