#pragma once

#include <atomic>
#include <stop_token>
#include <string>

#include <millrace/queue.hpp>

#include "jobs/job_executor.hpp"
#include "jobs/session.hpp"

namespace millrace::cli {

/// Decides whose fault it is when a job can't start: the message's, the worker's or nobody's.
///
/// Thread safety: every member may be called from any thread.
class start_policy {
 public:
  explicit start_policy(std::string program) : program_(std::move(program)) {}

  /// Has the executor make an attempt, once it can. Throws worker_broken if no message could run.
  [[nodiscard]] job_report execute(job_executor& executor, const message& job,
                                   const std::stop_token& stop);

 private:
  [[nodiscard]] job_report execute_when_possible(job_executor& executor, const message& job,
                                                 const std::stop_token& stop);
  [[nodiscard]] std::string cause_of(const start_error& refusal) const;

  std::string program_;
  std::atomic_flag warned_of_shortage_;  // Orders nothing.
};

}  // namespace millrace::cli
