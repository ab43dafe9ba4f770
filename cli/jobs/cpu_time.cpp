#include "jobs/cpu_time.hpp"

#include <cstdint>
#include <ctime>
#include <fstream>
#include <sstream>
#include <string>

#include <sys/resource.h>
#include <unistd.h>

#include <fmt/core.h>

namespace millrace::cli {

using std::chrono::nanoseconds;
using std::chrono::seconds;

nanoseconds cpu_time_of_reaped_children() {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

nanoseconds cpu_time_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(process, &clock) == 0) {
    ::clock_gettime(clock, &used);
  }
  return seconds(used.tv_sec) + nanoseconds(used.tv_nsec);
}

// Fields 16 and 17 in proc_pid_stat(5). The second is a name in brackets, and may hold anything.
nanoseconds cpu_time_of_children_reaped_by(pid_t process) {
  std::string text;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  for (int number = 3; number < 16; ++number) {
    fields >> text;
  }
  std::int64_t user_ticks = 0;
  std::int64_t system_ticks = 0;
  fields >> user_ticks >> system_ticks;
  return nanoseconds(seconds(1)) / ::sysconf(_SC_CLK_TCK) * (user_ticks + system_ticks);
}

}  // namespace millrace::cli
