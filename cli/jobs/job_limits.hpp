#pragma once

#include <chrono>

#include <millrace/interval.hpp>

namespace millrace::cli {

struct job_limits {
  interval timeout = interval::forever();
  interval linger = std::chrono::seconds(1);      ///< For what the first process leaves running.
  interval kill_after = std::chrono::seconds(2);  ///< From SIGTERM to SIGKILL.
};

}  // namespace millrace::cli
