#pragma once

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <functional>

// The tests' own fsync, fdatasync, pwrite and statfs, which SQLite and the queue call in place of
// the C library's.
namespace millrace::test {

inline std::atomic<int> flushes;  // Orders nothing else.

/// Called before each flush on this thread. A commit's flush comes while it holds the write lock.
inline thread_local std::function<void()> during_flush;

/// Makes every write to a file fail.
struct failing_disk {
  static void fill(int writes_first = 0, int error = ENOSPC) {
    cause = error;
    writes_left = writes_first;
  }
  /// The process is killed instead.
  static void crash(int writes_first) { fill(writes_first, 0); }
  static void make_room() { writes_left = INT32_MAX; }

  // They order nothing else.
  static inline std::atomic<int> writes_left = INT32_MAX;
  static inline std::atomic<int> cause = 0;
};

/// Unless zero, the type of every file system.
inline thread_local std::uint32_t file_system_type = 0;

}  // namespace millrace::test
