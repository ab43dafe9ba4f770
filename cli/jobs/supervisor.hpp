#pragma once

#include <stop_token>
#include <string>

#include "jobs/job_limits.hpp"
#include "jobs/job_output.hpp"
#include "jobs/session.hpp"

namespace millrace::cli {

struct job_outcome {
  int status = 0;  ///< The wait status of the job's first process.
  bool timed_out = false;
  bool leftovers_ended = false;  ///< The first process exited, and others outstayed their time.
  bool survivors = false;        ///< A process could not be killed.
  std::string output_failure{};  ///< Unless empty, why some of its output is lost.
  std::string last_errors{};
};

/// Sees a job that has just started to its end: until none of its processes is left, and its output
/// is held or has been written. A stop ends the job, and abandons output that nobody is reading.
///
/// Throws start_error if the program never ran, and std::system_error if the console fails.
[[nodiscard]] job_outcome supervise(session& processes, job_output& output,
                                    const job_limits& limits, const std::stop_token& stop);

}  // namespace millrace::cli
