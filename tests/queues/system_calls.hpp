#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

// The tests' own fsync, fdatasync and statfs, which SQLite and the queue call in place of the C
// library's.
namespace millrace::test {

inline std::atomic<int> flushes;  // Orders nothing else.

/// Called before each flush on this thread. A commit's flush comes while it holds the write lock.
inline thread_local std::function<void()> during_flush;

/// Unless zero, the type of every file system.
inline thread_local std::uint32_t file_system_type = 0;

}  // namespace millrace::test
