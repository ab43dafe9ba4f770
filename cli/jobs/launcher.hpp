#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include <sys/resource.h>

#include "jobs/orphan_killer.hpp"
#include "jobs/process_finder.hpp"
#include "jobs/reaper.hpp"
#include "jobs/session.hpp"
#include "jobs/session_table.hpp"

namespace millrace::cli {

struct launch_plan {
  const char* program = nullptr;
  std::vector<const char*> arguments{};    ///< From the program's name to a null pointer.
  std::vector<const char*> environment{};  ///< Ends with a null pointer.
  std::array<int, 3> streams{};            ///< What become descriptors 0, 1 and 2.
};

/// Starts programs, each in a session of its own that ends when this process does, with default
/// signals, three descriptors and no controlling terminal. A prompt for a password therefore fails
/// at once, where in a background group it would stop the job for ever.
///
/// Thread safety: construct it while the process has one thread. Any thread may call the rest.
class launcher {
 public:
  /// How often to call reap_orphans. SIGCHLD would wake a thread for every job, and nothing else
  /// waits for a daemon's exit.
  static constexpr std::chrono::milliseconds reaping_period{100};

  /// Raises this process's limit on open files to fit `most_jobs`, or throws std::runtime_error.
  /// Programs get the original limit. `own_arguments` are main's.
  launcher(std::size_t most_jobs, std::span<char* const> own_arguments);

  /// Throws start_error if no process can be created.
  [[nodiscard]] session start(const launch_plan& plan);

  /// Reaps what has exited of the processes that programs left behind, daemons included.
  void reap_orphans() { reaper_.reap_all(); }

  /// What the programs that are running have used so far, with the processes that they started.
  [[nodiscard]] std::chrono::nanoseconds cpu_time_of_live_sessions() const;

  /// How many more files this process may open than `most_jobs` need.
  [[nodiscard]] std::size_t spare_files() const { return spare_files_; }

 private:
  void spawn(const launch_plan& plan, session_table::row& row) const;
  [[noreturn]] void start_session(const launch_plan& plan, session_table::row& row) const noexcept;
  [[noreturn]] void exec_program(const launch_plan& plan, session_table::row& row) const noexcept;

  rlimit original_file_limit_;
  std::size_t spare_files_;
  std::vector<int> ignored_signals_;
  session_table sessions_;
  orphan_killer orphan_killer_;
  reaper reaper_;
  process_finder finder_;
};

/// The file that `name` means, looked for in PATH as a shell would. Throws std::runtime_error,
/// with the cause, unless it is an executable file.
[[nodiscard]] std::string find_program(const std::string& name);

}  // namespace millrace::cli
