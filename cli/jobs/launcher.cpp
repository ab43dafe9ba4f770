#include "jobs/launcher.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <fmt/core.h>

#include "io/signals.hpp"

// glibc's other name for clone. ThreadSanitizer takes the usual one for a fork.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __clone(int (*function)(void*), void* stack, int flags, void* argument, ...);

namespace millrace::cli {
namespace {

// A job needs both ends of two pipes, two events, and its input or perhaps two spill files.
rlim_t files_needed(std::size_t most_jobs) {
  constexpr rlim_t for_a_job = 8;
  constexpr rlim_t for_the_rest = 40;
  return for_the_rest + (for_a_job * most_jobs);
}

rlimit raise_file_limit(std::size_t most_jobs) {
  rlimit original{};
  ::getrlimit(RLIMIT_NOFILE, &original);
  const rlim_t needed = files_needed(most_jobs);
  if (needed > original.rlim_max) {
    throw std::runtime_error(fmt::format(
        "{} jobs at once need {} open files, and the limit is {} (see --threads and ulimit -n)",
        most_jobs, needed, original.rlim_max));
  }
  const rlimit raised{.rlim_cur = original.rlim_max, .rlim_max = original.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return original;
}

// Found once, so that a job pays for resetting these few and not for all 64.
std::vector<int> ignored_signals() {
  std::vector<int> ignored;
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) {
      ignored.push_back(signal);
    }
  }
  return ignored;
}

// Empty if the file can be executed.
std::string_view obstacle_to_running(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    return "it is a directory";
  }
  if (::access(path.c_str(), X_OK) == 0) {
    return {};
  }
  return errno == EACCES ? "it is not executable (permission denied)" : "no such file";
}

}  // namespace

launcher::launcher(std::size_t most_jobs, std::span<char* const> own_arguments)
    : original_file_limit_(raise_file_limit(most_jobs)),
      spare_files_(original_file_limit_.rlim_max - files_needed(most_jobs)),
      ignored_signals_(ignored_signals()),
      sessions_(most_jobs),
      orphan_killer_(sessions_, own_arguments),
      reaper_(sessions_) {
  // Were it inherited as ignored, exit statuses would be thrown away.
  std::signal(SIGCHLD, SIG_DFL);
}

session launcher::start(const launch_plan& plan) {
  session_table::claimed_row row = sessions_.claim();
  spawn(plan, *row);
  return {std::move(row), reaper_, finder_};
}

std::chrono::nanoseconds launcher::cpu_time_of_live_sessions() const {
  std::chrono::nanoseconds total{};
  for (const session_table::row& row : sessions_.rows()) {
    if (const session_ids job{row.session, row.leader}; job.session > 0) {
      total += finder_.cpu_time_of_members(job);
    }
  }
  return total;
}

// posix_spawn has no step in which the child could enter itself in the table of sessions, and fork
// copies page tables. Signals are blocked meanwhile: a Ctrl-Z that stopped the child before its
// exec would leave this thread unable either to stop or to go on.
void launcher::spawn(const launch_plan& plan, session_table::row& row) const {
  const sigset_t all = all_signals();
  sigset_t usual;
  ::pthread_sigmask(SIG_SETMASK, &all, &usual);
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) {
    start_session(plan, row);
  }
  const int error = errno;
  ::pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (child < 0) {
    throw start_error(error);
  }
  while (::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
  if (row.leader == 0) {
    throw start_error(row.exec_errno != 0 ? row.exec_errno.load() : EAGAIN);
  }
}

// A job may call setpgid, which fails in the process that began a session. So this one begins it,
// starts the job as its own sibling, and exits.
//
// This and exec_program run on the parent's memory: system calls only, with no allocation or lock.
void launcher::start_session(const launch_plan& plan, session_table::row& row) const noexcept {
  row.session = ::setsid();
  auto job = [&]() -> int { exec_program(plan, row); };
  const auto call = [](void* function) { return (*static_cast<decltype(job)*>(function))(); };
  alignas(std::max_align_t) char stack[std::size_t{64} << 10U];
  constexpr int sharing = CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_PARENT;
  if (__clone(call, std::end(stack), sharing | SIGCHLD, &job) < 0) {
    row.exec_errno = errno;
  }
  ::_exit(0);
}

void launcher::exec_program(const launch_plan& plan, session_table::row& row) const noexcept {
  ::setpgid(0, 0);
  row.leader = ::getpid();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);  // In case the orphan killer is killed with the worker.

  int number = 0;
  for (const int stream : plan.streams) {
    ::dup2(stream, number++);
  }
  ::closefrom(number);
  ::setrlimit(RLIMIT_NOFILE, &original_file_limit_);

  for (const int signal : ignored_signals_) {
    std::signal(signal, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  ::execve(plan.program, const_cast<char* const*>(plan.arguments.data()),
           const_cast<char* const*>(plan.environment.data()));
  row.exec_errno = errno;
  ::_exit(127);
}

std::string find_program(const std::string& name) {
  std::string_view obstacle = "it was not found in PATH";
  if (name.find('/') != std::string::npos) {
    obstacle = obstacle_to_running(name);
    if (obstacle.empty()) {
      return name;
    }
  } else {
    const char* const path = std::getenv("PATH");
    std::istringstream folders(path != nullptr ? path : "/usr/bin:/bin");
    for (std::string folder; std::getline(folders, folder, ':');) {
      const std::string candidate = std::filesystem::path(folder) / name;
      const std::string_view found = obstacle_to_running(candidate);
      if (found.empty()) {
        return candidate;
      }
      if (std::error_code ignored; std::filesystem::is_regular_file(candidate, ignored)) {
        obstacle = found;
      }
    }
  }
  throw std::runtime_error(fmt::format(
      "can't run {}: {}{}", name, obstacle,
      name.find(' ') != std::string::npos ? "; no shell splits the command into words" : ""));
}

}  // namespace millrace::cli
