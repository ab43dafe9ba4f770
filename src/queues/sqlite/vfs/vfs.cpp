#include "queues/sqlite/vfs/vfs.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <exception>
#include <memory>
#include <utility>

#include <pthread.h>

#include <sqlite3.h>

#include "queues/sqlite/vfs/log_stamp.hpp"

namespace millrace::detail::sqlite::vfs {
namespace {

using lock_level = main_file::lock_level;

static_assert(static_cast<int>(lock_level::shared) == SQLITE_LOCK_SHARED &&
              static_cast<int>(lock_level::reserved) == SQLITE_LOCK_RESERVED &&
              static_cast<int>(lock_level::exclusive) == SQLITE_LOCK_EXCLUSIVE);

thread_local std::exception_ptr failure;

/// What SQLite keeps of an open database or log. The database's owns the main_file.
struct slot : sqlite3_file {
  main_file* file;
};

main_file& unwrap(sqlite3_file* file) {
  return *static_cast<slot*>(file)->file;
}

template <class Call>
int status_of(Call call) noexcept {
  try {
    return call();
  } catch (const std::exception&) {
    failure = std::current_exception();
    return SQLITE_IOERR;
  }
}

/// `Function`, which takes a main_file and may throw, as SQLite calls it.
template <auto Function, class... Arguments>
int method(sqlite3_file* file, Arguments... arguments) noexcept {
  return status_of([&] { return Function(unwrap(file), arguments...); });
}

int ok_or_busy(bool succeeded) {
  return succeeded ? SQLITE_OK : SQLITE_BUSY;
}

int close(main_file& file) {
  delete &file;
  return SQLITE_OK;
}

/// One of the two files that SQLite reads and writes through here.
using part = file_handle& (main_file::*)();

template <part Part>
int read(main_file& file, void* into, int size, sqlite3_int64 offset) {
  const std::span buffer(static_cast<char*>(into), static_cast<std::size_t>(size));
  const std::size_t found = (file.*Part)().read(buffer, offset);
  if (Part == &main_file::database && offset == 0) {
    show_as_complete(buffer);
  }
  return found == buffer.size() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

template <part Part>
int write(main_file& file, const void* from, int size, sqlite3_int64 offset) {
  (file.*Part)().write({static_cast<const char*>(from), static_cast<std::size_t>(size)}, offset);
  return SQLITE_OK;
}

// Every checkpoint asks for this, and even at the same size it would give up the disk reserve.
template <part Part>
int truncate(main_file& file, sqlite3_int64 size) {
  if (size != (file.*Part)().status().st_size) {
    (file.*Part)().truncate(size);
  }
  return SQLITE_OK;
}

template <part Part>
int file_size(main_file& file, sqlite3_int64* size) {
  *size = (file.*Part)().status().st_size;
  return SQLITE_OK;
}

int sync(main_file& file, int /*flags*/) {
  file.database().sync();
  return SQLITE_OK;
}

int sync_log(main_file& file, int /*flags*/) {
  file.sync_log();
  return SQLITE_OK;
}

int close_log(main_file& file) {
  file.close_log();
  return SQLITE_OK;
}

int lock(main_file& file, int level) {
  return ok_or_busy(file.try_lock(static_cast<lock_level>(level)));
}

int unlock(main_file& file, int level) {
  file.unlock(static_cast<lock_level>(level));
  return SQLITE_OK;
}

int check_reserved(main_file& file, int* reserved) {
  *reserved = file.is_reserved() ? 1 : 0;
  return SQLITE_OK;
}

int map_index(main_file& file, int region, int size, int extend, void volatile** memory) {
  *memory = nullptr;
  if (!file.try_open_index()) {
    return SQLITE_BUSY;
  }
  *memory =
      file.map_index(static_cast<std::size_t>(region), static_cast<std::size_t>(size), extend != 0);
  return SQLITE_OK;
}

int lock_index(main_file& file, int first, int count, int flags) {
  const wal_index::slots slots = ((1U << count) - 1) << first;
  if ((flags & SQLITE_SHM_UNLOCK) != 0) {
    file.index().unlock(slots);
    return SQLITE_OK;
  }
  return ok_or_busy((flags & SQLITE_SHM_SHARED) != 0 ? file.index().try_lock_shared(slots)
                                                     : file.index().try_lock_exclusive(slots));
}

int unmap_index(main_file& file, int remove) {
  file.close_index(remove != 0);
  return SQLITE_OK;
}

// The database is never mapped, so a stray pointer in a handler can't write to it.
int fetch(sqlite3_file*, sqlite3_int64, int, void** page) {
  *page = nullptr;
  return SQLITE_OK;
}

constexpr sqlite3_io_methods database_methods{
    .iVersion = 3,
    .xClose = method<close>,
    .xRead = method<read<&main_file::database>>,
    .xWrite = method<write<&main_file::database>>,
    .xTruncate = method<truncate<&main_file::database>>,
    .xSync = method<sync>,
    .xFileSize = method<file_size<&main_file::database>>,
    .xLock = method<lock>,
    .xUnlock = method<unlock>,
    .xCheckReservedLock = method<check_reserved>,
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 4096; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; },
    .xShmMap = method<map_index>,
    .xShmLock = method<lock_index>,
    .xShmBarrier = [](sqlite3_file*) { std::atomic_thread_fence(std::memory_order_seq_cst); },
    .xShmUnmap = method<unmap_index>,
    .xFetch = fetch,
    .xUnfetch = [](sqlite3_file*, sqlite3_int64, void*) { return SQLITE_OK; },
};

// SQLite neither locks nor maps a log.
constexpr sqlite3_io_methods log_methods = [] {
  sqlite3_io_methods methods = database_methods;
  methods.xClose = method<close_log>;
  methods.xRead = method<read<&main_file::log>>;
  methods.xWrite = method<write<&main_file::log>>;
  methods.xTruncate = method<truncate<&main_file::log>>;
  methods.xSync = method<sync_log>;
  methods.xFileSize = method<file_size<&main_file::log>>;
  return methods;
}();

sqlite3_vfs& standard() {
  static sqlite3_vfs* const found = sqlite3_vfs_find("unix");
  return *found;
}

int open(sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* granted) noexcept {
  if ((flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) == 0 || path == nullptr) {
    return standard().xOpen(&standard(), path, file, flags, granted);
  }
  file->pMethods = nullptr;
  return status_of([&] {
    slot& opened = *static_cast<slot*>(file);
    if ((flags & SQLITE_OPEN_WAL) != 0) {
      opened.file = &unwrap(sqlite3_database_file_object(path));
      opened.file->open_log();
      opened.pMethods = &log_methods;
    } else {
      opened.file = std::make_unique<main_file>(path, (flags & SQLITE_OPEN_CREATE) != 0).release();
      opened.pMethods = &database_methods;
    }
    if (granted != nullptr) {
      *granted = flags;
    }
    return SQLITE_OK;
  });
}

/// A forked child has none of its parent's other threads, and would wait for ever for a mutex that
/// one of them held. These are in the order in which SQLite nests them.
constexpr std::array global_mutexes{SQLITE_MUTEX_STATIC_PRNG, SQLITE_MUTEX_STATIC_MAIN,
                                    SQLITE_MUTEX_STATIC_VFS1, SQLITE_MUTEX_STATIC_LRU,
                                    SQLITE_MUTEX_STATIC_PMEM, SQLITE_MUTEX_STATIC_MEM};

void lock_sqlite() {
  for (const int each : global_mutexes) {
    sqlite3_mutex_enter(sqlite3_mutex_alloc(each));
  }
}

void unlock_sqlite() {
  for (const int each : global_mutexes) {
    sqlite3_mutex_leave(sqlite3_mutex_alloc(each));
  }
}

}  // namespace

const char* name() {
  static sqlite3_vfs own = standard();
  static const char* const registered = [] {
    own.zName = "millrace";
    own.szOsFile = std::max(own.szOsFile, static_cast<int>(sizeof(slot)));
    own.xOpen = open;
    sqlite3_vfs_register(&own, 0);
    pthread_atfork(lock_sqlite, unlock_sqlite, unlock_sqlite);
    return own.zName;
  }();
  return registered;
}

main_file& file_of(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return unwrap(file);
}

void rethrow_failure() {
  if (failure) {
    std::rethrow_exception(std::exchange(failure, nullptr));
  }
}

}  // namespace millrace::detail::sqlite::vfs
