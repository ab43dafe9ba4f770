#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <millrace/work_queue.hpp>

#include "pool/backlog.hpp"
#include "pool/cursors.hpp"
#include "pool/entry.hpp"
#include "pool/ring.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// The accepted tasks, in the order in which they are to start.
///
/// A submitter claims a ticket, builds its task, and then publishes it. Tasks go through the
/// lock-free ring while that has vacant slots, and through the backlog while it has none. With a
/// work_queue they all go through the backlog, and the positions only count them.
///
/// Invariants: every ticket is published or skipped, and the queue is not empty until then. Without
/// a work_queue, what is in the ring came before what is in the backlog.
///
/// Thread safety: safe. The backlog is under a lock of this class's own.
class run_queue {
 public:
  struct ticket {
    std::uint32_t position;  ///< Also a serial number, if the task is not for the ring.
    bool in_ring;
  };

  /// `order` is null for first in, first out.
  run_queue(cursors& shared, std::size_t expected_size, std::unique_ptr<work_queue> order);

  /// The fast way to a ticket, which is good once the caller has swapped `tail` in. False if the
  /// caller must use claim.
  [[nodiscard]] bool try_claim(cursor& tail, ticket& claimed) const noexcept {
    claimed = {tail.position++, !has_own_order_};
    return has_own_order_ || (!tail.has(cursors::ring_closed) && ring_.is_vacant(claimed.position));
  }

  /// Never fails for want of a slot, but gives nothing if the tail has a flag of `stop_flags`. A
  /// thread that sets such a flag and then calls `count` sees every ticket that got past it.
  std::optional<ticket> claim(std::uint32_t stop_flags) noexcept;

  /// For a ticket in the ring, the task is built here. Publishing it empty skips the ticket.
  task& task_at(ticket claimed) noexcept { return ring_.task_at(claimed.position); }
  void publish(ticket claimed, const task_metadata& metadata) noexcept {
    ring_.publish(claimed.position, metadata);
  }

  /// For any other ticket. If push throws, `work` is untouched and the ticket is still owed.
  void push(task& work, const task_metadata& metadata, int priority);
  void skip() noexcept;

  /// Claims a ticket and queues a task that was accepted earlier, so that there is nobody to tell
  /// of a failure. If the backlog can't take it, `added` itself is set aside, to go ahead of that.
  void push_accepted(linked_entry& added, std::vector<task>& tombstones) noexcept;
  /// Before an entry that was given to push_accepted is destroyed.
  void erase(linked_entry& removed) noexcept {
    if (removed.was_set_aside) [[unlikely]] {
      erase_set_aside(removed);
    }
  }
  /// Counts a ticket for a task that is claimed without having been queued.
  void count_bypass() noexcept { add_bypassed(1); }
  /// The reverse, for a task that has ended and does not release its place.
  void take_back_ticket() noexcept { add_bypassed(-1U); }
  /// Undoes a pop, with `as` set aside to hold the task.
  void put_back(entry& popped, linked_entry& as) noexcept;

  /// While it is set, try_pop and try_pop_and_release find nothing.
  void set_gated(bool on) noexcept { cursors_.head.set_flag(cursors::gated, on); }
  [[nodiscard]] bool is_gated() const noexcept { return cursors_.head.load().has(cursors::gated); }

  /// Each of these fills an empty entry. It may be a tombstone.
  bool try_pop(entry& into) noexcept { return pop_unless(cursors::gated, into); }
  bool try_pop_past_gate(entry& into) noexcept { return pop_unless(0, into); }
  /// By age, whatever the work_queue's order. It passes over what is set aside.
  bool try_pop_oldest(entry& into) noexcept;

  /// Pops, and in the same step releases the place of the caller's last task. It does neither if
  /// the capacity is watched, or the next task is not in the ring.
  bool try_pop_and_release(entry& into) noexcept {
    return !has_own_order_ &&
           pop_from_ring(into, cursor::one_place, cursors::watched | cursors::gated);
  }

  /// False also while a ticket is owed.
  [[nodiscard]] bool empty() const noexcept {
    const std::uint32_t first = head();
    const cursor last = cursors_.tail.load();
    return last.position == first && !last.has(cursors::ring_closed);
  }
  [[nodiscard]] bool can_pop() const noexcept;

  /// These change whenever a task enters, or leaves, by the fast path.
  [[nodiscard]] std::uint32_t tail() const noexcept { return cursors_.tail.load().position; }
  [[nodiscard]] std::uint32_t head() const noexcept { return cursors_.head.load().position; }

  /// The number that the next task would get, counting in order of arrival, and whether one that
  /// came before it is still here. Once cancelled tasks have been purged, that may be missed.
  [[nodiscard]] std::uint32_t arrivals() const noexcept;
  [[nodiscard]] bool has_older_than(std::uint32_t arrival) const noexcept;

  /// How the places that are held divide, at one moment.
  struct counts {
    std::uint32_t accepted;  ///< Tickets ever claimed, modulo 2^32.
    std::size_t unfinished;  ///< Places of tasks, queued or running.
    std::size_t reserved;    ///< Places without a ticket.
  };
  [[nodiscard]] counts count() const noexcept;
  /// Takes no lock, and may be too high.
  [[nodiscard]] std::size_t estimate_unfinished() const noexcept;

 private:
  bool pop_unless(std::uint32_t stop_flags, entry& into) noexcept {
    return (!has_own_order_ && pop_from_ring(into, 0, stop_flags)) ||
           (has_backlog_.load(std::memory_order_relaxed) && pop_from_backlog(into, stop_flags));
  }

  bool pop_from_ring(entry& into, std::uint32_t released, std::uint32_t stop_flags) noexcept {
    for (cursor seen = cursors_.head.load(); !seen.has(stop_flags);) {
      if (!ring_.is_published(seen.position)) {
        if (!cursors_.head.reload(seen)) {
          break;
        }
      } else if (cursors_.head.compare_exchange(seen,
                                                {seen.position + 1, seen.places + released})) {
        ring_.take(seen.position, into);
        return true;
      }
    }
    return false;
  }

  [[gnu::noinline]] bool pop_from_backlog(entry& into, std::uint32_t stop_flags) noexcept;
  bool try_claim_slot(std::uint32_t& position, std::uint32_t stop_flags) noexcept;
  [[gnu::noinline]] void push_or_set_aside(linked_entry& added,
                                           std::vector<task>& tombstones) noexcept;
  [[gnu::noinline]] void erase_set_aside(linked_entry& removed) noexcept;
  [[gnu::noinline]] void add_bypassed(std::uint32_t tickets) noexcept;
  // These require mutex_.
  void add_unpositioned(std::uint32_t tickets) noexcept;
  bool pop_set_aside(entry& into) noexcept;
  void refill_ring() noexcept;
  void update_backlog_state(std::size_t tickets_gone) noexcept;

  cursors& cursors_;
  const bool has_own_order_;
  ring ring_;
  // Relaxed, and written under mutex_: a worker that misses it still finds the queue not empty.
  port::atomic<bool> has_backlog_{false};
  // Tickets that have no position, so that this plus the tail's position is all that were claimed.
  // Written under mutex_. It is lowered after the tail has moved, and releases that move to
  // estimate_unfinished.
  port::atomic<std::uint32_t> unpositioned_{0};

  alignas(port::isolation) mutable port::mutex mutex_;
  // Guarded by mutex_.
  backlog backlog_;
  intrusive_list<linked_entry> set_aside_;  // Their tickets count as the backlog's.
  std::uint32_t bypassed_ = 0;
  std::size_t backlog_tickets_ = 0;  // Those owed included. Unused with a work_queue.
};

}  // namespace millrace::detail
