#include "jobs/session_table.hpp"

#include <csignal>

#include <sys/mman.h>
#include <sys/wait.h>

#include "io/system_calls.hpp"

namespace millrace::cli {

static_assert(std::atomic<pid_t>::is_always_lock_free, "rows are shared between processes");

session_table::session_table(std::size_t most_jobs) {
  void* const memory = ::mmap(nullptr, most_jobs * sizeof(row), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    throw_errno("can't allocate the table of jobs");
  }
  rows_ = {static_cast<row*>(memory), most_jobs};
  std::ranges::uninitialized_default_construct(rows_);
}

session_table::~session_table() {
  ::munmap(rows_.data(), rows_.size_bytes());
}

session_table::claimed_row session_table::claim() {
  for (std::size_t i = 0;; i = (i + 1) % rows_.size()) {
    if (pid_t seen = row::vacant; rows_[i].session.compare_exchange_strong(seen, row::claimed)) {
      rows_[i].exec_errno = 0;
      // Nothing else can end a leader before it has entered itself here.
      rows_[i].leader_status = W_EXITCODE(0, SIGKILL);
      return claimed_row(&rows_[i]);
    }
  }
}

}  // namespace millrace::cli
