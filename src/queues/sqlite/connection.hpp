#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"
#include "queues/sqlite/file_guard.hpp"
#include "queues/sqlite/write_scheduler.hpp"

namespace millrace::detail::sqlite {

/// A connection to a queue file, and the one way to write to it. It knows nothing of the tables.
///
/// Thread safety: one thread at a time, except for `inherited`.
class connection {
 public:
  enum class purpose {
    work,         ///< Has precedence over the others, and may use up the disk reserve.
    maintenance,  ///< May use up the disk reserve.
    push,
  };

  connection(const std::filesystem::path& file, const queue_options& options);
  ~connection();

  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;

  /// For reads, and for the body of a write.
  [[nodiscard]] database& db();

  /// Its path is absolute, with symbolic links resolved.
  [[nodiscard]] file_handle& file() { return files_.database(); }

  /// Whether this is a forked child's copy, which can only be destroyed.
  [[nodiscard]] bool inherited() const { return files_.database().inherited(); }

  /// Throws queue_error if the files have been tampered with, having first saved what it can.
  void require_intact();

  /// Runs `body` as one transaction, which is durable on return. If the disk is full, it makes room
  /// and runs `body` again. Throws busy_error if the write lock is not to be had within `timeout`.
  void write(purpose why, std::chrono::milliseconds timeout, const std::function<void()>& body);

 private:
  void require_not_inherited() const;
  void commit_making_room(purpose why, const std::function<void()>& body);
  void commit(purpose why, const std::function<void()>& body);
  [[nodiscard]] std::int64_t size();
  [[nodiscard]] std::optional<log_stamp> prepare_stamp(wal_index::pin& no_checkpoint);
  void confirm_stamp(const log_stamp& stamp);
  [[nodiscard]] bool shorten_log();

  const bool commits_are_synced_;
  std::unique_ptr<database> db_;
  main_file& files_;  // Part of db_.
  file_guard guard_;
  write_scheduler scheduler_;
  std::uint32_t frames_at_failed_restart_ = 0;
};

}  // namespace millrace::detail::sqlite
