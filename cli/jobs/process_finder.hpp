#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <vector>

#include <unistd.h>

#include "io/system_calls.hpp"

namespace millrace::cli {

/// Becomes readable when the process has exited. Not open, with errno set, if that can't be had.
[[nodiscard]] descriptor exit_event_of(pid_t process);

/// A job's session, and its first process, which leads a group in it.
struct session_ids {
  pid_t session = 0;
  pid_t leader = 0;

  /// Whether `leader` still names that process, and so that group. Only then may it be signalled.
  [[nodiscard]] bool has_leader() const { return leader > 0 && ::getsid(leader) == session; }
};

/// Reaches the processes of a session, for which Linux has no system call. It needs no privilege
/// and no cgroup, and /proc only makes it quicker.
///
/// Thread safety: every member may be called from any thread.
class process_finder {
 public:
  process_finder();

  /// Whether the session has a process, even one that waits to be reaped. It searches nothing.
  [[nodiscard]] bool is_in_use(session_ids job) const;

  /// Sends the signal once to every process of the session, and resumes those that are stopped.
  /// False if none was running.
  bool signal_all(session_ids job, int signal) const;

  /// Sends SIGKILL until no process of the session runs. False if one still does after a second.
  [[nodiscard]] bool kill_all(session_ids job) const;

  /// Whether a process of the session has a pipe for its standard input which holds unread data or
  /// has ended. Such a process is finishing work that it was given. False if that can't be seen.
  [[nodiscard]] bool has_pipe_reader(session_ids job) const;

  /// What its processes have used, with those that they have reaped. One that is less than a second
  /// old may be missed, and without /proc all but the leader are.
  [[nodiscard]] std::chrono::nanoseconds cpu_time_of_members(session_ids job) const;

 private:
  [[nodiscard]] std::vector<pid_t> members_of(session_ids job) const;
  [[nodiscard]] std::vector<pid_t> listed_members_of(pid_t session,
                                                     std::chrono::seconds max_age = {}) const;
  [[nodiscard]] descriptor input_pipe_of(pid_t process) const;

  descriptor probe_;
  bool proc_is_ours_;
  pid_t id_limit_;

  mutable std::mutex mutex_;  // Guards the latest listing of /proc, and the time at which it began.
  mutable std::map<pid_t, std::vector<pid_t>> listing_;
  mutable std::chrono::steady_clock::time_point listed_at_;
};

}  // namespace millrace::cli
