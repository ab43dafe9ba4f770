#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "queues/sqlite/database.hpp"
#include "run/job_identity.hpp"

namespace millrace::cli {

/// Which jobs of a command have succeeded, and how often. docs/run.md gives the format.
///
/// A success is safe from the death of the process as soon as it is recorded, but does not wait for
/// the disk. Nor does the job's own work, and to forget a success only repeats it.
///
/// Failures throw std::runtime_error.
///
/// Thread safety: every member may be called from any thread.
class state_file {
 public:
  /// Creates the file if need be, and keeps other runs out of it. Refuses, and leaves as it is, one
  /// that is something else or was made for another command.
  state_file(const std::string& path, std::string command);

  /// Binds the file to the command, before the first job starts. Until then a mistake in the
  /// command can be put right.
  void begin_run();

  [[nodiscard]] std::uint64_t successes_in_earlier_runs(const job_identity& job);
  void record_success(const job_identity& job);

 private:
  void lock_and_check();

  const std::string command_;
  std::mutex mutex_;  // Guards db_.
  detail::sqlite::database db_;
  std::int64_t run_ = 1;
};

}  // namespace millrace::cli
