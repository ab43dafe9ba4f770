#pragma once

#include <cstdint>

#include "queues/sqlite/vfs/file_handle.hpp"

// Disk space that is allocated to the database file past its end, where it adds nothing to the
// file's length. It guarantees that a checkpoint has room for what was committed. And since even
// an acknowledgement must first be written to the log, it is what lets a queue on a full disk be
// worked off.
namespace millrace::detail::sqlite::disk_reserve {

/// What a push must leave, beyond a database of `size` bytes.
[[nodiscard]] std::int64_t usual(std::int64_t size);

/// What any write that makes the database larger must leave: enough for the index and the log of a
/// small transaction that does not.
inline constexpr std::int64_t least = std::int64_t{128} << 10;

/// Makes sure of `size` bytes and `spare` more, or throws space_error. It does nothing on a file
/// system that can't allocate ahead.
void require(file_handle& database, std::int64_t size, std::int64_t spare);

/// Lends the reserve to the disk, and at its end takes back as much of it as is left.
class release_scope {
 public:
  /// Requires the checkpointer's lock.
  explicit release_scope(file_handle& database);
  ~release_scope();

  release_scope(const release_scope&) = delete;
  release_scope& operator=(const release_scope&) = delete;

 private:
  file_handle& database_;
  std::int64_t spare_;
};

/// Gives back what is beyond the usual amount, such as what a refused push had claimed. Requires
/// the checkpointer's lock, and an empty log.
void trim(file_handle& database);

/// Takes as much as the disk has of `spare` bytes, or of the usual amount if that is more.
void replenish(file_handle& database, std::int64_t spare = 0) noexcept;

}  // namespace millrace::detail::sqlite::disk_reserve
