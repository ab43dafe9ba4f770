#pragma once

#include <chrono>
#include <optional>
#include <stop_token>

#include <millrace/queue.hpp>

#include "io/console_writer.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/start_policy.hpp"
#include "worker/job_log.hpp"
#include "worker/worker_hooks.hpp"

namespace millrace::cli {

/// Tells a consumer how a job ended. After a stop it gives the message back, whatever is said.
void throw_unless_done(const job_report& report);

/// Makes an attempt, writes its output and records it, in that order.
///
/// Thread safety: as the executor. What it is given must outlive it.
class job_handler {
 public:
  job_handler(job_executor& executor, const std::string& program, console_writer& console,
              std::optional<job_log>& log, const worker_hooks& hooks)
      : executor_(executor), starts_(program), console_(console), log_(log), hooks_(hooks) {}

  /// Throws worker_broken if the fault is not the job's.
  [[nodiscard]] job_report attempt(const message& job, const std::stop_token& stop);

 private:
  void write_output(const message& job, job_report& report, const std::stop_token& stop);

  job_executor& executor_;
  start_policy starts_;
  console_writer& console_;
  std::optional<job_log>& log_;
  const worker_hooks& hooks_;
};

}  // namespace millrace::cli
