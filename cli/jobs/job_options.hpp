#pragma once

#include "jobs/exit_statuses.hpp"
#include "jobs/job_limits.hpp"
#include "jobs/relay.hpp"

namespace millrace::cli {

/// What a job finds on its standard input.
enum class job_input {
  body_unasked,  ///< The body, which may take a program that was given it as an argument unawares.
  body,
  nothing,
};

/// How each job is run.
struct job_options {
  job_input input = job_input::body_unasked;
  grouping output = grouping::lines;
  job_limits limits{};
  exit_statuses statuses{};
};

}  // namespace millrace::cli
