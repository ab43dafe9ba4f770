#pragma once

#include <string>

#include "input/input_options.hpp"
#include "worker/work_request.hpp"

namespace millrace::cli {

/// Its defaults are those that people expect who come from xargs and GNU parallel.
struct run_request {
  input_options input{};
  work_request working{.templates = {.named = true, .append_body = true},
                       .jobs = {.input = job_input::nothing, .output = grouping::jobs},
                       .consuming = {.max_attempts = 1, .until_empty = true}};
  std::string state{};
  bool keep_order = false;
};

}  // namespace millrace::cli
