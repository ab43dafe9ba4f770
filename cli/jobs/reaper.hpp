#pragma once

#include <mutex>
#include <optional>

#include "jobs/session_table.hpp"

namespace millrace::cli {

/// Makes this process the parent of every orphan among its descendants, and reaps its children. The
/// system's init may reap nothing, and in a container this process may be the init.
///
/// waitpid can't be told to pass over certain children. So reap_all takes jobs' first processes
/// too, and leaves their statuses in the table, which must outlive this object.
///
/// Thread safety: every member may be called from any thread. None waits for a process.
class reaper {
 public:
  explicit reaper(const session_table& sessions);

  /// The wait status of a leader that has exited, which is given once.
  [[nodiscard]] std::optional<int> reap_leader(pid_t leader, const session_table::row& row);

  void reap_all();

 private:
  const session_table& sessions_;
  std::mutex mutex_;  // Held from reaping a leader to leaving its status.
};

}  // namespace millrace::cli
