#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include <fcntl.h>
#include <sys/stat.h>

namespace millrace::detail::sqlite {

/// Which file it is, whatever its name.
struct file_id {
  dev_t device = 0;
  ino_t inode = 0;

  friend bool operator==(const file_id&, const file_id&) = default;
};

enum class lock_type : short { none = F_UNLCK, shared = F_RDLCK, exclusive = F_WRLCK };

/// The bytes that a lock covers. They need not exist.
struct byte_range {
  std::int64_t start = 0;
  std::int64_t length = 1;
};

/// An open file, with locks that belong to this object and not to the process. No other close of
/// the file drops them, and they exclude SQLite's POSIX locks, also those of this process.
///
/// A forked child would share the locks and keep them after its parent's death, so there every
/// handle is closed. Failures throw queue_error.
///
/// Thread safety: one thread at a time.
class file_handle {
 public:
  /// `flags` and `mode` are those of open(2).
  file_handle(std::string path, int flags, mode_t mode = 0);
  /// Opens `path` to read and write, or creates it with the owner and permissions of `model`.
  file_handle(std::string path, const file_handle& model);
  ~file_handle();

  file_handle(const file_handle&) = delete;
  file_handle& operator=(const file_handle&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] file_id id() const { return id_; }

  /// Whether this is a forked child's copy, which is of no use.
  [[nodiscard]] bool inherited() const { return descriptor_ < 0; }
  /// False if some other code has closed the descriptor, whose number may now mean another file.
  [[nodiscard]] bool still_open() const;
  /// Whether the path still leads to this file.
  [[nodiscard]] bool in_place() const;

  [[nodiscard]] struct stat status() const;

  /// Fills `buffer`, with zeros past the end of the file. Returns how many bytes were there.
  std::size_t read(std::span<char> buffer, std::int64_t offset) const;
  void write(std::span<const char> bytes, std::int64_t offset);
  void truncate(std::int64_t size);
  void sync();
  /// Flushes the directory too, if the file system can, so that a power cut leaves the file's name.
  void sync_name() const;

  /// False if somebody else's lock is in the way.
  [[nodiscard]] bool try_lock(lock_type type, byte_range bytes);
  void unlock(byte_range bytes) noexcept;
  /// A lock that somebody else holds on any of `bytes`.
  [[nodiscard]] lock_type locked_by_others(byte_range bytes) const;

 private:
  std::string path_;
  int descriptor_ = -1;
  file_id id_;
  bool writable_;
};

}  // namespace millrace::detail::sqlite
