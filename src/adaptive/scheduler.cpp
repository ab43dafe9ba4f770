#include "adaptive/scheduler.hpp"

#ifdef __linux__

#include <array>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include <sched.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): the kernel wrote the numbers.

namespace millrace::adaptive {
namespace {

// "e": a process that a task spawns meanwhile must not inherit the descriptor.
auto open_table(const char* path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  return std::unique_ptr<std::FILE, decltype(close)>(std::fopen(path, "re"), close);
}

}  // namespace

std::optional<double> idle_cpu_time() {
  const auto table = open_table("/proc/stat");
  std::array<char, 512> line{};
  const auto next_line = [&] {
    return std::fgets(line.data(), line.size(), table.get()) != nullptr;
  };
  cpu_set_t allowed;
  // The first line is the sum over all CPUs.
  if (!table || !next_line() || sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return std::nullopt;
  }
  unsigned long long ticks = 0;
  std::size_t cpu = 0;
  unsigned long long idle = 0;
  unsigned long long awaiting_disk = 0;
  while (next_line() && std::sscanf(line.data(), "cpu%zu %*u %*u %*u %llu %llu", &cpu, &idle,
                                    &awaiting_disk) == 3) {
    ticks += CPU_ISSET(cpu, &allowed) ? idle + awaiting_disk : 0;
  }
  if (ticks == 0) {
    return std::nullopt;  // Some sandboxes show nothing but zeros.
  }
  return static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

std::optional<double> cpu_contention() {
  double all_running = 0;
  double all_in_line = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/self/task", error), end; thread != end;
       thread.increment(error)) {
    const auto table = open_table((thread->path() / "schedstat").c_str());
    double running = 0;
    double in_line = 0;
    if (table && std::fscanf(table.get(), "%lf %lf", &running, &in_line) == 2) {
      all_running += running;
      all_in_line += in_line;
    }
  }
  return all_running > 0 ? std::optional(all_in_line / all_running) : std::nullopt;
}

}  // namespace millrace::adaptive

// NOLINTEND(bugprone-unchecked-string-to-number-conversion)

#else

std::optional<double> millrace::adaptive::idle_cpu_time() {
  return std::nullopt;
}

std::optional<double> millrace::adaptive::cpu_contention() {
  return std::nullopt;
}

#endif
