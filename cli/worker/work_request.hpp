#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <millrace/consumer.hpp>
#include <millrace/pool_options.hpp>

#include "jobs/argument_template.hpp"
#include "jobs/job_options.hpp"

namespace millrace::cli {

/// What to run for each message, and how. The defaults are those of `work`.
struct work_request {
  std::vector<std::string> command{};
  template_options templates{};
  bool persistent = false;
  std::size_t threads = available_cpus();  ///< The maximum.
  bool adaptive = false;
  /// Unset, it follows the length of the jobs.
  std::optional<std::size_t> queue_capacity{};
  rate_limit rate{};
  job_options jobs{};
  consumer_options consuming{};
  std::string job_log{};
  std::string metrics_address{};
};

}  // namespace millrace::cli
