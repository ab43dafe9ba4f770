#include "jobs/job_report.hpp"

#include <algorithm>
#include <cstring>

#include <sys/wait.h>

#include <fmt/core.h>

namespace millrace::cli {
namespace {

job_result result_of(const job_outcome& ended, const exit_statuses& statuses) {
  // The status of a job that the worker had to end says nothing of its message.
  if (WIFEXITED(ended.status) && !ended.timed_out && ended.output_failure.empty()) {
    if (statuses.give_up_on.contains(WEXITSTATUS(ended.status))) {
      return job_result::dead;
    }
    if (statuses.busy_on.contains(WEXITSTATUS(ended.status))) {
      return job_result::busy;
    }
  }
  return job_result::retry;
}

}  // namespace

std::string status_text(int wait_status) {
  if (WIFEXITED(wait_status)) {
    return fmt::format("exit status {}", WEXITSTATUS(wait_status));
  }
  return fmt::format("killed by signal {} ({})", WTERMSIG(wait_status),
                     ::strsignal(WTERMSIG(wait_status)));
}

job_report failure_report(const std::string& cause, const job_outcome& ended,
                          const exit_statuses& statuses) {
  std::string reason;
  for (const std::string& each : {ended.output_failure, cause}) {
    reason += each.empty() ? "" : each + "; ";
  }
  reason += status_text(ended.status);
  if (!ended.last_errors.empty()) {
    reason += '\n' + ended.last_errors;
  }
  std::ranges::replace(reason, '\0', ' ');
  return {.result = result_of(ended, statuses),
          .reason = std::move(reason),
          .busy_for = statuses.busy_delay,
          .status = ended.status};
}

}  // namespace millrace::cli
