#pragma once

#include <cstdint>

#include "port/port.hpp"

namespace millrace::detail {

/// A position in the run queue and a count of places, in one word, so that one compare-and-swap
/// can move both. Each half wraps round.
struct alignas(8) cursor {
  /// `places` counts in these units, which leaves its two low bits for flags.
  static constexpr std::uint32_t one_place = 4;

  std::uint32_t position = 0;
  std::uint32_t places = 0;

  [[nodiscard]] bool has(std::uint32_t flag) const noexcept { return (places & flag) != 0; }
  friend bool operator==(cursor, cursor) = default;
};

/// The two words that `capacity` and `run_queue` share. The positions belong to the run queue and
/// the counts to the capacity. Sharing words lets a submitter take a place and a position in one
/// step, and a worker release a place and take the next task in another.
///
/// Every access is sequentially consistent. The pool relies on that wherever one thread moves a
/// cursor and then reads a flag while another sets the flag and then reads the cursor: at least one
/// of them sees the other.
struct cursors {
  /// On the tail: places are given out, and turned into tasks, only under the pool's lock.
  static constexpr std::uint32_t slow_path = 1;
  /// On the tail: the backlog has tasks, and new ones must go behind them.
  static constexpr std::uint32_t ring_closed = 2;
  /// On the head: whoever releases a place must then take the pool's lock.
  static constexpr std::uint32_t watched = 1;

  /// The next position to be claimed, and the places taken, less reservations that were cancelled.
  alignas(port::isolation) port::atomic<cursor> tail{cursor{}};
  /// The next position to be popped, and the places that tasks have released.
  alignas(port::isolation) port::atomic<cursor> head{cursor{}};
};

/// Adds to a cursor's halves, and returns what it was.
inline cursor advance(port::atomic<cursor>& word, cursor by) noexcept {
  cursor seen = word.load();
  while (
      !word.compare_exchange_weak(seen, {seen.position + by.position, seen.places + by.places})) {
  }
  return seen;
}

/// Writes only if the flag changes, since a write takes the cache line from every other thread.
inline void set_flag(port::atomic<cursor>& word, std::uint32_t flag, bool on) noexcept {
  cursor seen = word.load();
  while (seen.has(flag) != on &&
         !word.compare_exchange_weak(seen, {seen.position, seen.places ^ flag})) {
  }
}

/// Brings `seen` up to date, and says whether that changed it.
inline bool reload(const port::atomic<cursor>& word, cursor& seen) noexcept {
  const cursor before = seen;
  seen = word.load();
  return seen != before;
}

}  // namespace millrace::detail
