#include "jobs/reaper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

namespace millrace::cli {

reaper::reaper(const session_table& sessions) : sessions_(sessions) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::optional<int> reaper::reap_leader(pid_t leader, const session_table::row& row) {
  int status = 0;
  const pid_t reaped = ::waitpid(leader, &status, WNOHANG);
  if (reaped >= 0) {
    return reaped == leader ? std::optional(status) : std::nullopt;
  }
  const std::scoped_lock lock(mutex_);
  return row.leader_status.load();
}

void reaper::reap_all() {
  const std::scoped_lock lock(mutex_);
  int status = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    for (session_table::row& row : sessions_.rows()) {
      if (row.leader == child) {
        row.leader_status = status;
      }
    }
  }
}

}  // namespace millrace::cli
