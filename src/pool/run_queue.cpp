#include "pool/run_queue.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>
#include <vector>

namespace millrace::detail {
namespace {

// Large enough that a resize seldom outgrows it, and at most a megabyte of slots.
std::uint32_t ring_size_for(std::size_t expected_size) {
  return std::bit_ceil(static_cast<std::uint32_t>(
      std::clamp<std::size_t>(expected_size, port::least_ring_size, 16384)));
}

}  // namespace

run_queue::run_queue(cursors& shared, std::size_t expected_size, std::unique_ptr<work_queue> order)
    : cursors_(shared),
      has_own_order_(order != nullptr),
      ring_(has_own_order_ ? 2 : ring_size_for(expected_size)),
      backlog_(std::move(order)) {}

std::optional<run_queue::ticket> run_queue::claim(std::uint32_t stop_flags) noexcept {
  const std::scoped_lock lock(mutex_);
  if (cursors_.tail.load().has(stop_flags)) {
    return std::nullopt;
  }
  if (has_own_order_) {
    return ticket{cursors_.tail.add_positions(1), false};
  }
  if (std::uint32_t position = 0; backlog_tickets_ == 0 && try_claim_slot(position)) {
    return ticket{position, true};
  }
  ++backlog_tickets_;
  cursors_.tail.set_flag(cursors::ring_closed, true);
  const std::uint32_t earlier = unpositioned_.load(std::memory_order_relaxed);
  unpositioned_.store(earlier + 1, std::memory_order_release);
  return ticket{earlier + tail(), false};
}

void run_queue::push(task& work, const task_metadata& metadata, int priority) {
  std::vector<task> tombstones;  // Destroyed after the lock, since that may destroy a result.
  const std::scoped_lock lock(mutex_);
  backlog_.push(work, metadata, priority, tombstones);
  update_backlog_state(tombstones.size());
}

void run_queue::skip() noexcept {
  const std::scoped_lock lock(mutex_);
  update_backlog_state(1);
}

bool run_queue::pop_from_backlog(entry& into) noexcept {
  const std::scoped_lock lock(mutex_);
  if (backlog_.empty() || (!has_own_order_ && head() != tail())) {
    return false;
  }
  backlog_.pop_next(into);
  refill_ring();
  update_backlog_state(1);
  return true;
}

bool run_queue::try_pop_oldest(entry& into) noexcept {
  if (!has_own_order_ && pop_from_ring(into, 0, 0)) {
    return true;
  }
  const std::scoped_lock lock(mutex_);
  if (backlog_.empty()) {
    return !has_own_order_ && pop_from_ring(into, 0, 0);  // It may just have been refilled.
  }
  backlog_.pop_oldest(into);
  update_backlog_state(1);
  return true;
}

bool run_queue::can_pop() const noexcept {
  const bool has_backlog = has_backlog_.load(std::memory_order_relaxed);
  if (has_own_order_) {
    return has_backlog;
  }
  const std::uint32_t first = head();
  return ring_.is_published(first) || head() != first || (has_backlog && first == tail());
}

run_queue::counts run_queue::count() const noexcept {
  const std::scoped_lock lock(mutex_);
  cursor first = cursors_.head.load();
  cursor last = cursors_.tail.load();
  while (cursors_.head.reload(first)) {
    last = cursors_.tail.load();
  }
  const std::uint32_t accepted = last.position + unpositioned_.load();
  return {.accepted = accepted,
          .unfinished = places_between(first.places, accepted * cursor::one_place),
          .reserved = places_between(accepted * cursor::one_place, last.places)};
}

std::size_t run_queue::estimate_unfinished() const noexcept {
  const std::uint32_t released = cursors_.head.load().places;
  const std::uint32_t unpositioned = unpositioned_.load();
  return places_between(released, (unpositioned + tail()) * cursor::one_place);
}

bool run_queue::try_claim_slot(std::uint32_t& position) noexcept {
  for (cursor seen = cursors_.tail.load();;) {
    position = seen.position;
    if (!ring_.is_vacant(position)) {
      if (!cursors_.tail.reload(seen)) {
        return false;
      }
    } else if (cursors_.tail.compare_exchange(seen, {position + 1, seen.places})) {
      return true;
    }
  }
}

void run_queue::refill_ring() noexcept {
  std::uint32_t moved = 0;
  for (std::uint32_t position = 0; !has_own_order_ && !backlog_.empty() && try_claim_slot(position);
       ++moved) {
    entry next;
    backlog_.pop_next(next);
    ring_.task_at(position) = std::move(next.work);
    ring_.publish(position, next.metadata);
  }
  if (moved > 0) {
    backlog_tickets_ -= moved;
    unpositioned_.store(unpositioned_.load() - moved, std::memory_order_release);
  }
}

void run_queue::update_backlog_state(std::size_t tickets_gone) noexcept {
  if (has_backlog_.load(std::memory_order_relaxed) == backlog_.empty()) {
    has_backlog_.store(!backlog_.empty(), std::memory_order_relaxed);
  }
  if (tickets_gone == 0) {
    return;
  }
  if (has_own_order_) {
    cursors_.head.add_positions(static_cast<std::uint32_t>(tickets_gone));
  } else {
    backlog_tickets_ -= tickets_gone;
    cursors_.tail.set_flag(cursors::ring_closed, backlog_tickets_ > 0);
  }
}

}  // namespace millrace::detail
