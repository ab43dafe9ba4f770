#pragma once

#include "queues/sqlite/vfs/main_file.hpp"

struct sqlite3;

// SQLite's way to the operating system, with a main_file for the database and its log, and SQLite's
// own code for temporary files. It follows SQLite's locking protocol, so any program can share the
// database, but its locks are not lost when the process closes the file somewhere else.
namespace millrace::detail::sqlite::vfs {

/// The name to open a database with. It never becomes SQLite's default.
[[nodiscard]] const char* name();

/// Requires a connection that was opened with that name.
[[nodiscard]] main_file& file_of(sqlite3* connection);

/// To SQLite, an exception in the VFS is a plain SQLITE_IOERR. This throws the last on this thread,
/// if it has not been thrown yet.
void rethrow_failure();

}  // namespace millrace::detail::sqlite::vfs
