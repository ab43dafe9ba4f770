#include "queues/sqlite/vfs/wal_index.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <sys/mman.h>
#include <unistd.h>

#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::detail::sqlite {
namespace {

/// SQLite takes the last four readers' locks together only to start the log over.
constexpr wal_index::slots restarter = 0xf0;

constexpr std::size_t frames_offset = 16;
constexpr std::size_t checkpointed_offset = 96;

byte_range first_of(wal_index::slots some) {
  return {.start = lock_ranges::wal_slots.start + std::countr_zero(some)};
}

}  // namespace

wal_index::wal_index(std::string path, const file_handle& database)
    : file_(std::move(path), database) {}

wal_index::~wal_index() {
  shrink_to({});
  for (const std::span<char> each : mappings_) {
    if (!each.empty()) {
      ::munmap(each.data(), each.size());
    }
  }
}

bool wal_index::try_join() {
  const suspension_guard no_suspension;
  const lock_type others = file_.locked_by_others(lock_ranges::wal_index_users);
  if (others == lock_type::none) {
    if (!file_.try_lock(lock_type::exclusive, lock_ranges::wal_index_users)) {
      return false;
    }
    file_.truncate(0);
  }
  return others != lock_type::exclusive &&
         file_.try_lock(lock_type::shared, lock_ranges::wal_index_users);
}

void* wal_index::map(std::size_t region, std::size_t size, bool extend) {
  mappings_.resize(std::max(mappings_.size(), region + 1));
  std::span<char>& mapping = mappings_[region];
  if (mapping.empty()) {
    const auto start = static_cast<off_t>(region * size);
    const auto length = static_cast<off_t>(size);
    if (file_.status().st_size < start + length) {
      if (!extend) {
        return nullptr;
      }
      // On a full disk, a write to a hole in a mapped file would be a SIGBUS.
      int error = EINTR;
      while (error == EINTR) {
        error = ::posix_fallocate(file_.descriptor(), start, length);
      }
      if (error != 0) {
        throw_errno(file_.path(), "extend", error);
      }
    }
    const off_t lead = start % ::sysconf(_SC_PAGESIZE);  // A page may be larger than a region.
    const auto mapped = static_cast<std::size_t>(lead + length);
    void* const memory = ::mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_SHARED,
                                file_.descriptor(), start - lead);
    if (memory == MAP_FAILED) {
      throw_errno(file_.path(), "map");
    }
    // A mapping keeps the file open, and so a forked child's would keep its locks.
    ::madvise(memory, mapped, MADV_DONTFORK);
    mapping = {static_cast<char*>(memory), mapped};
    mapped_size_ = std::max(mapped_size_, start + length);
  }
  return mapping.last(size).data();
}

bool wal_index::was_cut_short() const {
  return file_.status().st_size < mapped_size_;
}

bool wal_index::try_lock_shared(slots wanted) {
  lock_set next = held_;
  next.shared |= wanted;
  return try_grow_to(next);
}

bool wal_index::try_lock_exclusive(slots wanted) {
  lock_set next = held_;
  next.exclusive |= wanted;
  return try_grow_to(next);
}

void wal_index::unlock(slots released) noexcept {
  lock_set next = held_;
  next.shared &= ~released;
  next.exclusive &= ~released;
  shrink_to(next);
}

bool wal_index::pin::try_lock(wal_index& index, slots wanted) {
  lock_set next = index.held_;
  const slots added = wanted & ~next.pinned;
  next.pinned |= added;
  if (!index.try_grow_to(next)) {
    return false;
  }
  index_ = &index;
  slots_ = added;
  return true;
}

wal_index::pin::~pin() {
  if (index_ != nullptr) {
    lock_set next = index_->held_;
    next.pinned &= ~slots_;
    index_->shrink_to(next);
  }
}

wal_index::log_state wal_index::state() const {
  std::array<char, checkpointed_offset + sizeof(std::uint32_t)> bytes;
  file_.read(bytes, 0);
  log_state now;
  std::memcpy(&now.frames, &bytes[frames_offset], sizeof now.frames);
  std::memcpy(&now.checkpointed, &bytes[checkpointed_offset], sizeof now.checkpointed);
  std::copy_n(bytes.begin(), now.header.size(), now.header.begin());
  return now;
}

wal_index::slots wal_index::lock_set::all_exclusive() const {
  slots locks = exclusive | pinned;
  if ((locks & restarter) == restarter) {
    locks |= checkpointer;
  }
  if ((locks & checkpointer) != 0) {
    locks |= writer;
  }
  return locks;
}

// All or nothing. SQLite never asks to change a lock's type without releasing it first.
bool wal_index::try_grow_to(lock_set wanted) {
  if (!no_suspension_) {
    no_suspension_.emplace();
  }
  const slots added = wanted.all() & ~held_.all();
  slots missing = added;
  try {
    while (missing != 0) {
      const slots next = 1U << static_cast<unsigned>(std::countr_zero(missing));
      const bool exclusive = (wanted.all_exclusive() & next) != 0;
      if (!file_.try_lock(exclusive ? lock_type::exclusive : lock_type::shared, first_of(next))) {
        release(added & ~missing);
        return false;
      }
      missing &= ~next;
    }
  } catch (...) {
    release(added & ~missing);
    throw;
  }
  held_ = wanted;
  return true;
}

void wal_index::shrink_to(lock_set wanted) noexcept {
  const slots unwanted = held_.all() & ~wanted.all();
  held_ = wanted;
  release(unwanted);
}

void wal_index::release(slots unwanted) noexcept {
  for (; unwanted != 0; unwanted &= unwanted - 1) {
    file_.unlock(first_of(unwanted));
  }
  if (held_.all() == 0) {
    no_suspension_.reset();
  }
}

}  // namespace millrace::detail::sqlite
