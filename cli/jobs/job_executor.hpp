#pragma once

#include <chrono>
#include <stop_token>

#include <millrace/queue.hpp>

namespace millrace::cli {

/// How a message reaches the user's program. The pool, the retries and the queue are the caller's.
///
/// Thread safety: every member is called from several threads at once. The destructor runs when no
/// job does.
class job_executor {
 public:
  virtual ~job_executor() = default;

  /// Makes one attempt, and ends it soon after a stop. Returns if the job succeeded and its output
  /// has been written. Throws give_up if this message can never run, worker_broken if none could,
  /// retry_after if the job says that its downstream is busy, and otherwise the job's failure. The
  /// text is the cause on one line, then the end of the job's standard error.
  virtual void execute(const message& job, const std::stop_token& stop) = 0;

  /// A running total of the CPU time that jobs have spent outside this process, for the diagnosis.
  [[nodiscard]] virtual std::chrono::nanoseconds cpu_time() const noexcept = 0;
};

}  // namespace millrace::cli
