#pragma once

#include <chrono>
#include <mutex>
#include <stop_token>
#include <string>

#include <millrace/queue.hpp>

#include "io/system_calls.hpp"
#include "jobs/job_report.hpp"

namespace millrace::cli {

/// Appends a line of JSON to a file for each attempt. Failures throw std::system_error.
///
/// Thread safety: every member may be called from any thread.
class job_log {
 public:
  explicit job_log(const std::string& path);

  /// `stop` is the job's. After it, the line is dropped if the file is a pipe that nobody reads.
  void add(const message& job, const job_report& report,
           std::chrono::system_clock::time_point started, std::chrono::nanoseconds length,
           const std::stop_token& stop);

 private:
  std::string failure_;
  descriptor file_;
  std::mutex mutex_;  // Held to write a line.
};

}  // namespace millrace::cli
