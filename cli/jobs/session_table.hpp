#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <span>

#include <sys/types.h>

namespace millrace::cli {

/// The sessions of the running jobs, in memory that is shared with the processes forked later.
///
/// Thread safety: every member may be called from any thread.
class session_table {
 public:
  /// The atomics order nothing else. Each is read only after its writer has exited, or has been
  /// replaced by the job's program, except that the reaper and the reading of CPU time look at
  /// the ids at any time.
  struct row {
    static constexpr pid_t vacant = 0;
    static constexpr pid_t claimed = -1;

    std::atomic<pid_t> session{vacant};
    std::atomic<pid_t> leader{0};  ///< The job's first process, which leads a group in the session.
    std::atomic<int> exec_errno{0};     ///< Zero unless exec failed.
    std::atomic<int> leader_status{0};  ///< Where the reaper leaves a status for its owner.
  };

  struct release {
    void operator()(row* held) const {
      held->leader = 0;
      held->session = row::vacant;
    }
  };
  using claimed_row = std::unique_ptr<row, release>;

  explicit session_table(std::size_t most_jobs);
  ~session_table();

  session_table(const session_table&) = delete;
  session_table& operator=(const session_table&) = delete;

  /// Requires that fewer than `most_jobs` rows are claimed.
  [[nodiscard]] claimed_row claim();

  [[nodiscard]] std::span<row> rows() const { return rows_; }

 private:
  std::span<row> rows_;
};

}  // namespace millrace::cli
