#pragma once

#include <chrono>

#include <sys/types.h>

namespace millrace::cli {

/// Of this process's children, and of all that they reaped in turn.
[[nodiscard]] std::chrono::nanoseconds cpu_time_of_reaped_children();

/// Zero if the process has gone.
[[nodiscard]] std::chrono::nanoseconds cpu_time_of(pid_t process);

/// Requires that /proc shows this process's namespace. Zero if the process has gone.
[[nodiscard]] std::chrono::nanoseconds cpu_time_of_children_reaped_by(pid_t process);

}  // namespace millrace::cli
