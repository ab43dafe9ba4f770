#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "queues/sqlite/vfs/file_handle.hpp"
#include "queues/sqlite/vfs/suspension_guard.hpp"
#include "queues/sqlite/vfs/wal_index.hpp"

namespace millrace::detail::sqlite {

/// One connection's database file and, once SQLite has turned to them, the log and its index.
///
/// All who use one of the three must use the same other two, or they neither see each other's
/// commits nor keep out of each other's way. So a connection announces its set with a lock, and is
/// refused if it finds another's.
///
/// Thread safety: one thread at a time.
class main_file {
 public:
  /// The levels of SQLite's "File Locking And Concurrency".
  enum class lock_level { none, shared, reserved, pending, exclusive };

  main_file(std::string path, bool create);
  ~main_file();

  main_file(const main_file&) = delete;
  main_file& operator=(const main_file&) = delete;

  [[nodiscard]] file_handle& database() { return database_; }
  [[nodiscard]] std::string log_path() const { return database_.path() + "-wal"; }
  [[nodiscard]] std::string index_path() const { return database_.path() + "-shm"; }

  /// Whether the index is open, and so the log too. The next two require that.
  [[nodiscard]] bool has_index() const { return index_ != nullptr; }
  [[nodiscard]] wal_index& index() { return *index_; }
  [[nodiscard]] file_handle& log() { return *log_; }

  /// False if another connection is in the way.
  [[nodiscard]] bool try_lock(lock_level wanted);
  /// Goes down to `wanted`, which is shared or none.
  void unlock(lock_level wanted);
  [[nodiscard]] bool is_reserved() const;

  void open_log();
  void sync_log();
  void close_log() { log_.reset(); }

  /// Requires that the log is open. False if another connection is in the way.
  [[nodiscard]] bool try_open_index();
  /// As wal_index::map, also on a full disk.
  [[nodiscard]] void* map_index(std::size_t region, std::size_t size, bool extend);
  void close_index(bool is_last_user);

 private:
  [[nodiscard]] bool try_step_to(lock_level next);
  void announce_file_set();

  std::optional<suspension_guard> no_suspension_;  // Above the shared level.
  file_handle database_;
  lock_level level_ = lock_level::none;
  std::unique_ptr<file_handle> log_;
  std::unique_ptr<wal_index> index_;
  bool log_name_is_synced_ = false;
  bool was_last_user_ = false;
};

}  // namespace millrace::detail::sqlite
