#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "port/port.hpp"

namespace millrace::detail {

/// The base of what can be in one timer_queue at a time.
struct timer_node {
  static constexpr std::size_t absent = SIZE_MAX;

  [[nodiscard]] bool has_timer() const noexcept { return heap_index != absent; }

  std::size_t heap_index = absent;
};

/// Things that wait for a time: the earliest first, and in order of arrival within one time. It
/// owns none of them. Room is made ahead, so that adding one can't fail.
///
/// Thread safety: one thread at a time.
template <class T>
class timer_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return heap_.empty(); }
  [[nodiscard]] std::size_t size() const noexcept { return heap_.size(); }

  /// `never` if it is empty.
  [[nodiscard]] port::time_point next_due() const noexcept {
    return empty() ? port::never : heap_.front().due;
  }

  /// Requires a queue that is not empty.
  [[nodiscard]] T& first() const noexcept { return *heap_.front().owner; }

  void reserve(std::size_t count) {
    if (count > heap_.capacity()) {
      heap_.reserve(std::max(count, 2 * heap_.capacity()));
    }
  }

  /// Gives up the room of an empty queue, if it is much.
  void trim() noexcept {
    constexpr std::size_t most_kept = 4096;
    if (heap_.capacity() > most_kept) {
      heap_ = std::vector<timer>();
    }
  }

  /// Requires room.
  void push(T& added, port::time_point due) noexcept {
    heap_.emplace_back();
    settle(heap_.size() - 1, {due, arrivals_++, &added});
  }

  /// The first, if it is due by `now`; otherwise null.
  T* pop_due(port::time_point now) noexcept {
    if (empty() || now < next_due()) {
      return nullptr;
    }
    T& due = first();
    erase(due);
    return &due;
  }

  /// Does nothing to one that is in no queue.
  void erase(T& removed) noexcept {
    if (!removed.has_timer()) {
      return;
    }
    const std::size_t hole = std::exchange(removed.heap_index, timer_node::absent);
    const timer last = heap_.back();
    heap_.pop_back();
    if (hole < heap_.size()) {
      settle(hole, last);
    }
  }

 private:
  struct timer {
    port::time_point due;
    std::uint64_t arrival;
    T* owner;

    bool operator<(const timer& other) const noexcept {
      return std::tie(due, arrival) < std::tie(other.due, other.arrival);
    }
  };

  // Moves a hole up or down to where `moved` belongs, and fills it.
  void settle(std::size_t hole, timer moved) noexcept {
    for (; hole > 0 && moved < heap_[(hole - 1) / 2]; hole = (hole - 1) / 2) {
      put(hole, heap_[(hole - 1) / 2]);
    }
    for (std::size_t child = (2 * hole) + 1; child < heap_.size(); child = (2 * hole) + 1) {
      child += child + 1 < heap_.size() && heap_[child + 1] < heap_[child] ? 1U : 0U;
      if (moved < heap_[child]) {
        break;
      }
      put(hole, heap_[child]);
      hole = child;
    }
    put(hole, moved);
  }

  void put(std::size_t index, timer moved) noexcept {
    heap_[index] = moved;
    moved.owner->heap_index = index;
  }

  std::vector<timer> heap_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace millrace::detail
