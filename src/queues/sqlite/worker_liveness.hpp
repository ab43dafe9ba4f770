#pragma once

#include <cstdint>
#include <optional>

#include "queues/sqlite/vfs/file_handle.hpp"

namespace millrace::detail::sqlite {

/// Tells which workers are alive, with no clock and no heartbeat.
///
/// A worker's id is a random number, and it lives for as long as it holds a lock on that byte of
/// the queue's file. The kernel drops the lock when the process ends, and at no other time. A copy
/// of the file has no locks, so in it every worker is dead.
///
/// Release 1.0 has smaller ids, and keeps and looks for these locks on the file's directory. So
/// that the two can share a queue, a worker locks both.
///
/// Thread safety: one thread at a time.
class worker_liveness {
 public:
  /// `queue_file` must outlive it.
  explicit worker_liveness(file_handle& queue_file);
  ~worker_liveness();

  /// Becomes a worker that lives until this object is destroyed, and returns its id. Call it once.
  [[nodiscard]] std::int64_t register_worker();

  /// An id is never used again, so the answer false is final.
  [[nodiscard]] bool is_alive(std::int64_t worker) const;

  /// Whether a worker of release 1.0 is alive, on any queue in the same directory.
  [[nodiscard]] bool any_of_first_release() const;

 private:
  file_handle& file_;
  file_handle directory_;
  std::optional<std::int64_t> own_id_;
};

}  // namespace millrace::detail::sqlite
