#pragma once

#include <cstdint>
#include <utility>

#include "port/port.hpp"

namespace millrace::detail {

/// A position in the run queue and a count of places, in one word, so that one compare-and-swap
/// can move both. Each half wraps round.
struct cursor {
  /// `places` counts in these units, which leaves its two low bits for flags.
  static constexpr std::uint32_t one_place = 4;

  std::uint32_t position = 0;
  std::uint32_t places = 0;

  [[nodiscard]] bool has(std::uint32_t flag) const noexcept { return (places & flag) != 0; }
  friend bool operator==(cursor, cursor) = default;
};

/// The places from one count to a later one. Either may carry flags.
inline std::uint32_t places_between(std::uint32_t earlier, std::uint32_t later) noexcept {
  return (later - (earlier & -cursor::one_place)) / cursor::one_place;
}

/// Every access is sequentially consistent. The pool relies on that wherever one thread moves a
/// cursor and then reads a flag while another sets the flag and then reads the cursor: at least one
/// of them sees the other.
class alignas(port::isolation) atomic_cursor {
 public:
  [[nodiscard]] cursor load() const noexcept { return unpack(word_.load()); }

  /// Brings `seen` up to date, and says whether that changed it.
  bool reload(cursor& seen) const noexcept {
    const cursor before = std::exchange(seen, load());
    return seen != before;
  }

  /// May fail spuriously. On failure it brings `seen` up to date.
  bool compare_exchange(cursor& seen, cursor next) noexcept {
    std::uint64_t expected = pack(seen);
    const bool swapped = word_.compare_exchange_weak(expected, pack(next));
    seen = unpack(expected);
    return swapped;
  }

  void add_places(std::int32_t count) noexcept {
    word_.fetch_add(pack({.places = static_cast<std::uint32_t>(count) * cursor::one_place}));
  }

  /// Returns the position before.
  std::uint32_t add_positions(std::uint32_t count) noexcept {
    cursor seen = load();
    while (!compare_exchange(seen, {seen.position + count, seen.places})) {
    }
    return seen.position;
  }

  /// Writes only if the flag changes, since a write takes the cache line from every other thread.
  void set_flag(std::uint32_t flag, bool on) noexcept {
    cursor seen = load();
    while (seen.has(flag) != on && !compare_exchange(seen, {seen.position, seen.places ^ flag})) {
    }
  }

 private:
  // By hand, since a compiler takes an atomic struct through memory, which stalls the processor.
  static std::uint64_t pack(cursor from) noexcept {
    return (std::uint64_t{from.places} << 32U) | from.position;
  }
  static cursor unpack(std::uint64_t word) noexcept {
    return {static_cast<std::uint32_t>(word), static_cast<std::uint32_t>(word >> 32U)};
  }

  port::atomic<std::uint64_t> word_{0};
};

/// The two words that `capacity` and `run_queue` share. The positions belong to the run queue and
/// the counts to the capacity. Sharing words lets a submitter take a place and a position in one
/// step, and a worker release a place and take the next task in another.
struct cursors {
  /// On the tail: places are given out, and turned into tasks, only under the pool's lock.
  static constexpr std::uint32_t slow_path = 1;
  /// On the tail: the backlog has tasks, and new ones must go behind them.
  static constexpr std::uint32_t ring_closed = 2;
  /// On the head: whoever releases a place must then take the pool's lock.
  static constexpr std::uint32_t watched = 1;
  /// On the head: the pool has a rate, so tasks are taken only under the pool's lock.
  static constexpr std::uint32_t gated = 2;

  /// The next position to be claimed, and the places taken, less reservations that were cancelled.
  atomic_cursor tail;
  /// The next position to be popped, and the places that tasks have released.
  atomic_cursor head;
};

}  // namespace millrace::detail
