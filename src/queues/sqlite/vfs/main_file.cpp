#include "queues/sqlite/vfs/main_file.hpp"

#include <utility>

#include <unistd.h>

#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/vfs/disk_reserve.hpp"
#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::detail::sqlite {
namespace {

/// Locks the byte at `offset` in the file sets. False if somebody has locked any other.
bool lock_only_byte(file_handle& file, std::int64_t offset) {
  const auto [start, length] = lock_ranges::file_sets;
  return file.try_lock(lock_type::shared, {.start = start + offset}) &&
         file.locked_by_others({.start = start - 1, .length = offset + 1}) == lock_type::none &&
         file.locked_by_others({.start = start + offset + 1, .length = length - offset}) ==
             lock_type::none;
}

}  // namespace

main_file::main_file(std::string path, bool create)
    : database_(std::move(path), O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0), 0644) {}

main_file::~main_file() {
  if (was_last_user_) {
    disk_reserve::replenish(database_);  // With the space that the log had.
  }
}

bool main_file::try_lock(lock_level wanted) {
  if (wanted <= level_) {
    return true;
  }
  if (wanted > lock_level::shared && !no_suspension_) {
    no_suspension_.emplace();
  }
  const bool locked =
      (wanted != lock_level::exclusive || try_step_to(lock_level::pending)) && try_step_to(wanted);
  if (level_ <= lock_level::shared) {
    no_suspension_.reset();
  }
  return locked;
}

bool main_file::try_step_to(lock_level next) {
  bool locked = false;
  if (next == lock_level::shared) {
    // A writer that waits for the readers to leave lets no new one in.
    if (database_.try_lock(lock_type::shared, lock_ranges::pending)) {
      locked = database_.try_lock(lock_type::shared, lock_ranges::shared);
      database_.unlock(lock_ranges::pending);
    }
  } else {
    locked = database_.try_lock(lock_type::exclusive,
                                next == lock_level::reserved  ? lock_ranges::reserved
                                : next == lock_level::pending ? lock_ranges::pending
                                                              : lock_ranges::shared);
  }
  if (locked) {
    level_ = next;
  }
  return locked;
}

void main_file::unlock(lock_level wanted) {
  if (wanted >= level_) {
    return;
  }
  if (wanted == lock_level::none) {
    database_.unlock(lock_ranges::shared);
  } else if (!database_.try_lock(lock_type::shared, lock_ranges::shared)) {
    throw locked_error(database_.path());
  }
  database_.unlock(lock_ranges::reserved);
  database_.unlock(lock_ranges::pending);
  level_ = wanted;
  no_suspension_.reset();
}

bool main_file::is_reserved() const {
  return level_ > lock_level::shared ||
         database_.locked_by_others(lock_ranges::reserved) != lock_type::none;
}

void main_file::open_log() {
  log_ = std::make_unique<file_handle>(log_path(), database_);
  log_name_is_synced_ = false;
}

void main_file::sync_log() {
  log_->sync();
  if (!log_name_is_synced_ && log_->in_place()) {
    log_->sync_name();
    log_name_is_synced_ = true;
  }
}

bool main_file::try_open_index() {
  if (has_index()) {
    return true;
  }
  index_ = std::make_unique<wal_index>(index_path(), database_);
  try {
    announce_file_set();
    if (index().try_join()) {
      return true;
    }
  } catch (...) {
    close_index(false);
    throw;
  }
  close_index(false);
  return false;
}

// Device numbers are left out, since they can differ between containers.
void main_file::announce_file_set() {
  std::uint64_t hash = 0;
  for (const file_handle* each : {&database_, &log(), &index().file()}) {
    hash = (hash + each->id().inode) * 0x9e3779b97f4a7c15;
  }
  const auto offset = static_cast<std::int64_t>(hash % lock_ranges::file_sets.length);
  if (!lock_only_byte(database_, offset)) {
    throw file_error(database_.path(),
                     "the file is in use under another name (by a hard link, a rename or a mount "
                     "of the file alone), or its -wal or -shm file was deleted while in use; end "
                     "the programs that have it open");
  }
  if (!lock_only_byte(index().file(), offset)) {
    throw file_error(database_.path(),
                     "the file was replaced while in use; end the programs that have the earlier "
                     "one open");
  }
}

void* main_file::map_index(std::size_t region, std::size_t size, bool extend) {
  try {
    return index().map(region, size, extend);
  } catch (const space_error&) {
    // Without its first region the queue can't even be read.
    wal_index::pin no_checkpoint;
    if (region > 0 || !no_checkpoint.try_lock(index(), wal_index::checkpointer)) {
      throw;
    }
    const disk_reserve::release_scope making_room(database_);
    return index().map(region, size, extend);
  }
}

void main_file::close_index(bool is_last_user) {
  if (is_last_user) {
    ::unlink(index_path().c_str());
  }
  was_last_user_ = is_last_user;
  index_.reset();
  database_.unlock(lock_ranges::file_sets);
}

}  // namespace millrace::detail::sqlite
