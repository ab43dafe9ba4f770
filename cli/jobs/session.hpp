#pragma once

#include <optional>
#include <system_error>

#include "io/system_calls.hpp"
#include "jobs/process_finder.hpp"
#include "jobs/reaper.hpp"
#include "jobs/session_table.hpp"

namespace millrace::cli {

/// The system refused to create a process or to execute its program, so nothing has run.
class start_error : public std::system_error {
 public:
  explicit start_error(int error) : system_error(error, std::generic_category()) {}
};

/// A job's session and its first process, the leader. Nothing in the session outlives this object.
///
/// A process stays in the session whatever group it moves to and whoever its parent becomes. It can
/// leave only by setsid, which is how a daemon says that it means to.
///
/// Thread safety: one thread at a time. The one that started it must outlive it.
class session {
 public:
  ~session();

  session(const session&) = delete;
  session& operator=(const session&) = delete;

  /// Becomes readable when the leader exits. Negative if it has been reaped, even from the start.
  [[nodiscard]] int exit_event() const { return exit_event_.get(); }
  [[nodiscard]] bool leader_has_exited();

  /// Whether the leader and all the others have gone. No event tells of that.
  [[nodiscard]] bool has_ended();

  /// See process_finder::has_pipe_reader.
  [[nodiscard]] bool has_pipe_reader();

  /// Sends SIGTERM to every process. False if none was running.
  bool terminate();

  /// Kills every process. False if one survives, being another user's, say; it is then let go.
  bool kill();

  /// Kills what is left, and returns the leader's wait status, or that of SIGKILL if it survives.
  /// Throws start_error if the program never ran.
  int finish();

 private:
  friend class launcher;

  session(session_table::claimed_row row, reaper& children, const process_finder& finder);
  void wait_for_leader();
  void forget_id();

  session_ids ids_;
  session_table::claimed_row row_;
  reaper& reaper_;
  const process_finder& finder_;
  descriptor exit_event_;
  std::optional<int> leader_status_;
  bool ended_ = false;  // From then on, its ids may be given to other processes.
};

}  // namespace millrace::cli
