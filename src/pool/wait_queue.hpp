#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <millrace/outcomes.hpp>
#include <millrace/pool_stats.hpp>

#include "pool/callbacks.hpp"
#include "pool/capacity.hpp"
#include "pool/intrusive_list.hpp"
#include "pool/parker.hpp"
#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

struct key_state;

/// A request for a place: a parked thread's, or one that a callback is to answer. It is guarded by
/// the pool's lock until it is answered.
struct waiter : list_node<waiter> {
  explicit waiter(std::size_t bytes) noexcept : weight(bytes) {}

  const std::size_t weight;
  std::unique_ptr<callback> on_answer;  ///< Null for a thread. It may own this waiter.
  parker thread;
  std::optional<grant> answer;
  key_state* awaited_key = nullptr;  ///< Set while it is in that key's list, and not in the queue.
  key_state* held_key = nullptr;  ///< Set once it has a place of that key, for its owner to take.
};

/// Submitters who wait for a place. It returns the callbacks that it answers, and runs none.
///
/// Invariants: places go to waiters in order of arrival. A thread that is given one has a hand-off
/// until it has used it, and nobody else is served meanwhile. So threads are woken one at a time,
/// and their tasks are queued in order.
///
/// Thread safety: guarded by the pool's lock.
class wait_queue {
 public:
  [[nodiscard]] bool empty() const noexcept { return waiters_.empty(); }

  /// Whether a place that is released should be offered to serve.
  [[nodiscard]] bool needs_serving() const noexcept { return !empty() && !in_handoff_; }

  /// Running submitters may overtake, which keeps places in use while a waiter wakes. But once the
  /// first waiter has missed a few chances, nobody else should get a place until it has one.
  [[nodiscard]] bool is_starving() const noexcept { return misses_ > most_misses; }

  void push(waiter& arrived) noexcept;

  /// Gives out as many places as it can.
  [[nodiscard]] callback_queue serve(waking_lock& lock, capacity& places) noexcept;
  void end_handoff() noexcept { in_handoff_ = false; }

  /// Answers one waiter, or all, without a place. One that has its answer keeps it.
  [[nodiscard]] callback_queue refuse(waking_lock& lock, waiter& refused,
                                      admission verdict) noexcept;
  [[nodiscard]] callback_queue refuse_all(waking_lock& lock, admission verdict) noexcept;

  /// Counts a wait outside the queue, as under overflow::retry.
  void begin_wait(port::time_point now) noexcept;
  void end_wait(port::time_point now) noexcept;

  /// Adds to `blocked` and `blocked_time`, in constant time.
  void report(pool_stats& into, port::time_point now) noexcept;

 private:
  static constexpr unsigned most_misses = 4;

  void answer(waking_lock& lock, waiter& served, grant given, callback_queue& due) noexcept;
  void accrue(port::time_point now) noexcept;

  intrusive_list<waiter> waiters_;
  bool in_handoff_ = false;
  unsigned misses_ = 0;  // By the first waiter.

  std::size_t blocked_ = 0;
  std::chrono::nanoseconds blocked_time_{};  // Up to accrued_until_.
  port::time_point accrued_until_;
};

}  // namespace millrace::detail
