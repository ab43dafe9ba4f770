#pragma once

// What the kernel's scheduler has seen. Known on Linux only.

#include <optional>

namespace millrace::adaptive {

/// Seconds that the CPUs open to this thread have spent idle, added up since the machine started.
[[nodiscard]] std::optional<double> idle_cpu_time();

/// Seconds that this process's living threads have stood in line for a CPU, for each second that
/// they have had one.
[[nodiscard]] std::optional<double> cpu_contention();

}  // namespace millrace::adaptive
