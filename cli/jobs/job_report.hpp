#pragma once

#include <optional>
#include <string>

#include <millrace/interval.hpp>

#include "io/whole_output.hpp"
#include "jobs/exit_statuses.hpp"
#include "jobs/supervisor.hpp"

namespace millrace::cli {

enum class job_result { done, retry, dead, busy };

/// How one attempt ended.
struct job_report {
  job_result result = job_result::done;
  /// Unless it is done: the cause on one line, then the end of the job's standard error.
  std::string reason{};
  interval busy_for{};
  std::optional<int> status{};  ///< The wait status, if a process ended.
  bool timed_out = false;
  whole_output output{};  ///< What has been held back, and is the caller's to write.
};

/// "exit status 3" or "killed by signal 9 (Killed)".
[[nodiscard]] std::string status_text(int wait_status);

/// The report on a process that did not succeed. `cause`, unless empty, begins the reason.
[[nodiscard]] job_report failure_report(const std::string& cause, const job_outcome& ended,
                                        const exit_statuses& statuses);

}  // namespace millrace::cli
