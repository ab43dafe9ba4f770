#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>
#include <thread>

#include <millrace/queue.hpp>

#include "io/console_writer.hpp"
#include "jobs/daemon_output.hpp"
#include "jobs/job_command.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/job_options.hpp"
#include "jobs/launcher.hpp"

namespace millrace::cli {

/// Starts the command afresh for each message. A job succeeds if it exits with status 0 by itself.
class process_executor final : public job_executor {
 public:
  /// The command, the launcher and the console must outlive it.
  process_executor(const job_command& command, launcher& starter, console_writer& console,
                   job_options options);

  [[nodiscard]] job_report execute(const message& job, const std::stop_token& stop) override;

  /// A process counts once it has been reaped.
  [[nodiscard]] std::chrono::nanoseconds cpu_time() override;

 private:
  [[nodiscard]] job_outcome run(const message& job, job_output& output,
                                const std::stop_token& stop);
  [[nodiscard]] job_report report_on(const job_outcome& ended) const;
  void warn_if_read(const descriptor& input);

  const job_command& command_;
  launcher& launcher_;
  console_writer& console_;
  job_options options_;
  descriptor empty_input_;
  daemon_output daemons_;
  std::atomic<bool> watches_input_;  // Orders nothing.
  std::jthread reaping_;
};

}  // namespace millrace::cli
