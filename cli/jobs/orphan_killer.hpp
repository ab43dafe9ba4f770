#pragma once

#include <span>

#include <sys/types.h>

#include "io/system_calls.hpp"
#include "jobs/session_table.hpp"

namespace millrace::cli {

/// A small process that kills the sessions of running jobs when this one dies, however it dies. The
/// kernel's own parent-death signal reaches a job's first process only.
///
/// The two share the table of sessions and a pipe on which nothing is ever written. The killer
/// sleeps until the pipe closes, so it adds no system call to a job. A new job enters itself in the
/// table while it still holds its inherited end of the pipe, so none can slip through.
///
/// Thread safety: construct it while the process has one thread. It has no members to call.
class orphan_killer {
 public:
  /// `arguments` are main's. The killer writes its own name over its copy, so that killing workers
  /// by name or by command line spares it.
  orphan_killer(const session_table& sessions, std::span<char* const> arguments);
  ~orphan_killer();

  orphan_killer(const orphan_killer&) = delete;
  orphan_killer& operator=(const orphan_killer&) = delete;

 private:
  descriptor liveness_pipe_;
  pid_t process_ = 0;
};

}  // namespace millrace::cli
