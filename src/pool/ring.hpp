#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <millrace/detail/task_factory.hpp>

#include "pool/entry.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// A circle of slots that hold tasks in place. Positions count up for ever, modulo 2^32, and map
/// onto the slots.
///
/// Invariant: a slot goes from vacant for a position, to published, to vacant for the position one
/// lap on.
///
/// Thread safety: safe, so long as each position has one writer and one reader.
class ring {
 public:
  /// `size` is a power of two, and at least 2.
  explicit ring(std::uint32_t size)
      : mask_(size - 1), slots_(new slot[size]), metadata_(new task_metadata[size]) {
    for (std::uint32_t position = 0; position < size; ++position) {
      slots_[position].sequence.store(position, std::memory_order_relaxed);
    }
  }

  [[nodiscard]] bool is_vacant(std::uint32_t position) const noexcept {
    return at(position).sequence.load(std::memory_order_acquire) == position;
  }

  [[nodiscard]] bool is_published(std::uint32_t position) const noexcept {
    return at(position).sequence.load(std::memory_order_acquire) == position + 1;
  }

  /// The empty task at a vacant position, for its writer to fill.
  task& task_at(std::uint32_t position) noexcept { return at(position).work; }

  /// Its last act makes the task visible, so the ring may be gone as soon as that is done.
  void publish(std::uint32_t position, const task_metadata& metadata) noexcept {
    slot& filled = at(position);
    filled.has_metadata = !metadata.empty();
    if (filled.has_metadata) {
      metadata_[position & mask_] = metadata;
    }
    // A reader has had the slots ahead since they were last written. Fetching them one by one, each
    // behind a compare-and-swap, would take longer than all the rest of a post.
    port::prefetch_for_writing(&at(position + write_ahead));
    filled.sequence.store(position + 1, std::memory_order_release);
  }

  /// Moves a published entry into an empty one, and vacates its slot.
  void take(std::uint32_t position, entry& into) noexcept {
    slot& filled = at(position);
    __builtin_prefetch(&at(position + read_ahead));
    task_access::emplace(into.work, std::move(filled.work));
    into.metadata = filled.has_metadata ? metadata_[position & mask_] : task_metadata{};
    filled.sequence.store(position + mask_ + 1, std::memory_order_release);
  }

 private:
  static constexpr std::uint32_t write_ahead = 16;
  static constexpr std::uint32_t read_ahead = 4;

  struct alignas(64) slot {
    [[no_unique_address]] task work;  // The fields below sit in its tail padding.
    // p while the slot is vacant for position p, and p + 1 once p is published. Each store
    // releases the slot's contents to the acquiring load of whoever uses it next.
    port::atomic<std::uint32_t> sequence{0};
    bool has_metadata = false;
  };
  static_assert(sizeof(slot) == 64, "a task travels in one cache line");

  slot& at(std::uint32_t position) const noexcept { return slots_[position & mask_]; }

  const std::uint32_t mask_;
  const std::unique_ptr<slot[]> slots_;
  const std::unique_ptr<task_metadata[]> metadata_;  // Apart from the slots: few tasks have any.
};

}  // namespace millrace::detail
