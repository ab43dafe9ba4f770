#pragma once

#include <chrono>
#include <cstdint>

#include "queues/sqlite/vfs/main_file.hpp"

namespace millrace::detail::sqlite {

/// Shares the one write lock, so that pushes can't starve the workers that drain them.
///
/// A push that has kept a worker waiting makes all pushes pause for twice as long as it took. That
/// leaves workers two thirds of the time if they want it, and costs nothing if they don't. A pause
/// is published as the moment when it ends, so a frozen process can't prolong it.
///
/// Thread safety: one thread at a time.
class write_scheduler {
 public:
  using clock = std::chrono::steady_clock;

  /// `files` must outlive it.
  explicit write_scheduler(main_file& files) : files_(files) {}

  // Each is false if the write lock was not to be had within `timeout`.
  [[nodiscard]] bool lock_for_worker(wal_index::pin& lock, std::chrono::milliseconds timeout);
  [[nodiscard]] bool lock_for_pusher(wal_index::pin& lock, std::chrono::milliseconds timeout);

  /// For a pusher that has kept the file busy from `start` until now.
  void yield_to_workers(clock::time_point start);

 private:
  [[nodiscard]] bool pushes_are_paused() const;

  main_file& files_;
  std::int64_t own_pause_ends_ = 0;  // A handle can't see its own locks.
};

}  // namespace millrace::detail::sqlite
