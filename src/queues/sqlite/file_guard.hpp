#pragma once

#include <optional>
#include <string>

#include <millrace/queue.hpp>

#include "queues/sqlite/vfs/log_reader.hpp"
#include "queues/sqlite/vfs/log_stamp.hpp"
#include "queues/sqlite/vfs/main_file.hpp"

namespace millrace::detail::sqlite {

/// Notices that a queue's files were deleted, moved, overwritten or mixed with another's. SQLite
/// would go on, and write where nobody will look or make one corrupt file of two sound ones.
///
/// It needs no lock: a fault counts only if the files stood still while it was found.
///
/// Thread safety: one thread at a time.
class file_guard {
 public:
  /// Checks the files as they lie, so construct it before SQLite's first read. `files` must outlive
  /// it. Throws queue_error.
  file_guard(main_file& files, const queue_options& options);

  /// Throws queue_error unless the files are the ones that were opened, and belong together.
  void check();

  /// Whether the database or its log has lost its name, so that nobody will put the two together
  /// again unless this connection does, and that is safe.
  [[nodiscard]] bool log_is_orphaned();

 private:
  struct snapshot {
    log_stamp stamp;
    log_header log{};

    friend bool operator==(const snapshot&, const snapshot&) = default;
  };

  void set_aside_old_log(const queue_options& options);
  void check_pair();
  [[nodiscard]] snapshot take_snapshot();
  [[nodiscard]] std::string fault_in(const snapshot& now);
  [[nodiscard]] bool overwritten_since_last_check(const snapshot& now);
  [[nodiscard]] const file_handle* log();

  main_file& files_;
  std::optional<file_handle> unopened_log_;  // Until SQLite opens it.

  // From the last check that passed.
  std::optional<snapshot> last_good_;
  wal_index::log_state index_before_last_good_;
};

}  // namespace millrace::detail::sqlite
