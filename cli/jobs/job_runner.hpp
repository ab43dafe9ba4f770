#pragma once

#include <atomic>
#include <stop_token>
#include <thread>

#include <millrace/queue.hpp>

#include "io/console_writer.hpp"
#include "jobs/daemon_output.hpp"
#include "jobs/job_command.hpp"
#include "jobs/job_limits.hpp"
#include "jobs/launcher.hpp"
#include "jobs/supervisor.hpp"

namespace millrace::cli {

/// The consumer's handler: runs the command for one message, and sees the job to its end.
///
/// Thread safety: run may be called on as many threads as the launcher has room for.
class job_runner {
 public:
  /// The command, the launcher and the console must outlive it.
  job_runner(const job_command& command, launcher& starter, console_writer& console,
             job_limits limits);

  /// Returns if the job exited with status 0 by itself and its output was delivered. Throws give_up
  /// if this message can never run, worker_broken if none could, and otherwise the job's failure.
  void run(const message& job, const std::stop_token& stop);

 private:
  [[nodiscard]] job_outcome execute_when_possible(const message& job, const std::stop_token& stop);
  [[nodiscard]] job_outcome execute(const message& job, const std::stop_token& stop);
  [[nodiscard]] session start(const message& job, const job_output& output);
  [[noreturn]] void explain(const start_error& refusal, const message& job) const;

  const job_command& command_;
  launcher& launcher_;
  console_writer& console_;
  job_limits limits_;
  daemon_output daemons_;
  std::atomic_flag warned_of_shortage_;  // Orders nothing.
  std::jthread reaping_;
};

}  // namespace millrace::cli
