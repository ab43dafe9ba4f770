#include "jobs/orphan_killer.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <string_view>
#include <tuple>

#include <sys/prctl.h>
#include <sys/wait.h>

#include "io/signals.hpp"
#include "jobs/process_finder.hpp"

namespace millrace::cli {
namespace {

// It fits in the 15 bytes of a process's name, and in the shortest command line, "millrace demo".
constexpr const char* name = "orphan-killer";

// The kernel lays the arguments end to end, and ps shows whatever is there now.
void take_name(std::span<char* const> arguments) {
  ::prctl(PR_SET_NAME, name);
  const std::span<char> command_line(arguments.front(), std::strchr(arguments.back(), '\0'));
  std::ranges::fill(command_line, '\0');
  std::string_view(name).copy(command_line.data(), command_line.size());
}

void await_end_of(int pipe) {
  std::array<char, 1> nothing;
  std::ignore = read_some(pipe, nothing, "can't read a pipe");
}

[[noreturn]] void kill_when_orphaned(const session_table& sessions, int liveness_pipe,
                                     std::span<char* const> arguments) noexcept {
  const sigset_t all = all_signals();
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::setsid();  // So it survives a signal to the worker's group, or the end of the worker's session.
  take_name(arguments);
  ::dup2(liveness_pipe, STDIN_FILENO);
  ::closefrom(STDIN_FILENO + 1);

  const process_finder finder;
  await_end_of(STDIN_FILENO);
  // Most processes are in their leader's group, so those go before any search begins.
  for (const session_table::row& row : sessions.rows()) {
    if (const session_ids job{row.session, row.leader}; job.session > 0 && job.has_leader()) {
      ::kill(-job.leader, SIGKILL);
    }
  }
  for (const session_table::row& row : sessions.rows()) {
    if (const session_ids job{row.session, row.leader}; job.session > 0) {
      std::ignore = finder.kill_all(job);
    }
  }
  ::_exit(0);
}

}  // namespace

orphan_killer::orphan_killer(const session_table& sessions, std::span<char* const> arguments) {
  pipe_ends liveness_pipe = make_pipe();
  pipe_ends starting = make_pipe();
  process_ = ::fork();
  if (process_ < 0) {
    throw_errno("can't start the orphan killer");
  }
  if (process_ == 0) {
    kill_when_orphaned(sessions, liveness_pipe.read.get(), arguments);
  }
  liveness_pipe_ = std::move(liveness_pipe.write);
  // No job may start until the killer has detached, after which it closes its other descriptors.
  starting.write = {};
  await_end_of(starting.read.get());
}

orphan_killer::~orphan_killer() {
  liveness_pipe_ = {};
  ::waitpid(process_, nullptr, 0);
}

}  // namespace millrace::cli
