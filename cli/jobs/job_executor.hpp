#pragma once

#include <chrono>
#include <stop_token>

#include <millrace/queue.hpp>

#include "jobs/job_report.hpp"

namespace millrace::cli {

/// How a message reaches the user's program. The pool, the retries and the queue are the caller's.
///
/// Thread safety: every member is called from as many threads at once as the launcher has room for.
/// The destructor runs when no job does.
class job_executor {
 public:
  virtual ~job_executor() = default;

  /// Makes one attempt, and ends it soon after a stop. Throws give_up if this message can never
  /// run, start_error if the program did not, std::system_error if the worker has failed, and
  /// std::runtime_error for any other failed attempt.
  [[nodiscard]] virtual job_report execute(const message& job, const std::stop_token& stop) = 0;

  /// A running total of the CPU time that jobs have spent outside this process, for the diagnosis.
  [[nodiscard]] virtual std::chrono::nanoseconds cpu_time() = 0;
};

}  // namespace millrace::cli
