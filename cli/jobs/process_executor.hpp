#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>
#include <thread>

#include <millrace/queue.hpp>

#include "io/console_writer.hpp"
#include "jobs/daemon_output.hpp"
#include "jobs/exit_statuses.hpp"
#include "jobs/job_command.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/job_limits.hpp"
#include "jobs/launcher.hpp"
#include "jobs/supervisor.hpp"

namespace millrace::cli {

/// Starts the command afresh for each message. A job succeeds if it exits with status 0 by itself.
///
/// Thread safety: execute may be called on as many threads as the launcher has room for.
class process_executor final : public job_executor {
 public:
  /// The command, the launcher and the console must outlive it.
  process_executor(const job_command& command, launcher& starter, console_writer& console,
                   job_limits limits, exit_statuses statuses);

  void execute(const message& job, const std::stop_token& stop) override;

  /// A process counts once it has been reaped.
  [[nodiscard]] std::chrono::nanoseconds cpu_time() const noexcept override;

 private:
  [[nodiscard]] job_outcome run_when_possible(const message& job, const std::stop_token& stop);
  [[nodiscard]] job_outcome run(const message& job, const std::stop_token& stop);
  [[nodiscard]] session start(const message& job, const job_output& output);
  [[noreturn]] void fail(const job_outcome& ended) const;
  [[noreturn]] void explain(const start_error& refusal, const message& job) const;

  const job_command& command_;
  launcher& launcher_;
  console_writer& console_;
  job_limits limits_;
  exit_statuses statuses_;
  daemon_output daemons_;
  std::atomic_flag warned_of_shortage_;  // Orders nothing.
  std::jthread reaping_;
};

}  // namespace millrace::cli
