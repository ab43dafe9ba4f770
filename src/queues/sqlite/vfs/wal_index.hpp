#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "queues/sqlite/vfs/file_handle.hpp"
#include "queues/sqlite/vfs/suspension_guard.hpp"

namespace millrace::detail::sqlite {

/// One connection's use of the -shm file: the shared index of the write-ahead log, and the eight
/// locks that order readers, writers and checkpoints. SQLite's "WAL-mode File Format" defines both.
///
/// It takes more locks than SQLite asks for. Up to 3.51.2, a checkpoint that overlaps a restart of
/// the log can mark new commits as copied, which loses them. So here a checkpoint keeps every
/// writer out, and a restart every checkpoint, whichever program the other one is.
///
/// Thread safety: one thread at a time. The thread that takes a lock releases it.
class wal_index {
 public:
  /// A set of locks, one bit each.
  using slots = unsigned;
  static constexpr slots writer = 1U << 0U;
  static constexpr slots checkpointer = 1U << 1U;

  /// Opens the file, or creates it with the owner and permissions of `database`.
  wal_index(std::string path, const file_handle& database);
  ~wal_index();

  wal_index(const wal_index&) = delete;
  wal_index& operator=(const wal_index&) = delete;

  [[nodiscard]] file_handle& file() { return file_; }

  /// Becomes a user of the index. The first user empties it, for SQLite to rebuild. False if
  /// another is doing so.
  [[nodiscard]] bool try_join();

  /// Region number `region`, of `size` bytes. Null if it does not exist and `extend` is false.
  [[nodiscard]] void* map(std::size_t region, std::size_t size, bool extend);

  /// Whether the file no longer holds all that is mapped, so that to touch it would be a SIGBUS.
  [[nodiscard]] bool was_cut_short() const;

  // For SQLite.
  [[nodiscard]] bool try_lock_shared(slots wanted);
  [[nodiscard]] bool try_lock_exclusive(slots wanted);
  void unlock(slots released) noexcept;

  /// An exclusive lock that outlasts SQLite's own use of it, and so can span several of its calls.
  class pin {
   public:
    pin() = default;
    ~pin();

    pin(const pin&) = delete;
    pin& operator=(const pin&) = delete;

    /// Call it until it succeeds. Pins may nest.
    [[nodiscard]] bool try_lock(wal_index& index, slots wanted);

   private:
    wal_index* index_ = nullptr;
    slots slots_ = 0;
  };

  struct log_state {
    std::uint32_t frames = 0;
    std::uint32_t checkpointed = 0;
    std::array<char, 48> header{};  ///< It changes with every commit and restart.
  };

  /// Exact only under the checkpointer's lock.
  [[nodiscard]] log_state state() const;

 private:
  struct lock_set {
    slots shared = 0;
    slots exclusive = 0;
    slots pinned = 0;

    /// With the locks that those imply.
    [[nodiscard]] slots all_exclusive() const;
    [[nodiscard]] slots all() const { return shared | all_exclusive(); }
  };

  [[nodiscard]] bool try_grow_to(lock_set wanted);
  void shrink_to(lock_set wanted) noexcept;
  void release(slots unwanted) noexcept;

  file_handle file_;
  std::vector<std::span<char>> mappings_;
  off_t mapped_size_ = 0;
  lock_set held_;
  std::optional<suspension_guard> no_suspension_;  // While any lock is held.
};

}  // namespace millrace::detail::sqlite
