#include "worker/job_handler.hpp"

#include <stdexcept>
#include <utility>

#include <millrace/consumer.hpp>

namespace millrace::cli {

void throw_unless_done(const job_report& report) {
  switch (report.result) {
    case job_result::done:
      return;
    case job_result::retry:
      throw std::runtime_error(report.reason);
    case job_result::dead:
      throw give_up(report.reason);
    case job_result::busy:
      throw retry_after(report.busy_for, report.reason);
  }
}

job_report job_handler::attempt(const message& job, const std::stop_token& stop) {
  const auto started = std::chrono::system_clock::now();
  const auto start = std::chrono::steady_clock::now();
  job_report report = starts_.execute(executor_, job, stop);
  const auto length = std::chrono::steady_clock::now() - start;
  try {
    write_output(job, report, stop);
    if (log_) {
      log_->add(job, report, started, length, stop);
    }
    hooks_.after_attempt(job, report.result == job_result::done && !stop.stop_requested(), stop);
  } catch (const std::exception& error) {
    throw worker_broken(error.what());
  }
  return report;
}

void job_handler::write_output(const message& job, job_report& report,
                               const std::stop_token& stop) {
  if (hooks_.take_output) {
    hooks_.take_output(job, std::move(report.output), stop);
  } else if (!write_whole(console_, report.output, stop)) {
    report.result = job_result::retry;
    report.reason = "a stop abandoned its output";
  }
}

}  // namespace millrace::cli
