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
  if (std::uint32_t position = 0; backlog_tickets_ == 0 && try_claim_slot(position, 0)) {
    return ticket{position, true};
  }
  ++backlog_tickets_;
  cursors_.tail.set_flag(cursors::ring_closed, true);
  const std::uint32_t earlier = unpositioned_.load(std::memory_order_relaxed);
  add_unpositioned(1);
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

void run_queue::push_accepted(linked_entry& added, std::vector<task>& tombstones) noexcept {
  ticket claimed{0, true};
  if (has_own_order_ || !try_claim_slot(claimed.position, cursors::ring_closed)) [[unlikely]] {
    claimed = claim(0).value_or(claimed);
  }
  if (claimed.in_ring) [[likely]] {
    added.take(task_at(claimed));
    publish(claimed, added.metadata);
  } else {
    push_or_set_aside(added, tombstones);
  }
}

void run_queue::push_or_set_aside(linked_entry& added, std::vector<task>& tombstones) noexcept {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = tombstones.size();
  future_state* const state = added.work.get();
  task work;
  added.take(work);
  try {
    backlog_.push(work, added.metadata, added.priority, tombstones);
  } catch (...) {
    task_access::detach_state(work);
    added.work.reset(state);
    added.was_set_aside = true;
    set_aside_.push_back(added);
  }
  update_backlog_state(tombstones.size() - before);
}

void run_queue::erase_set_aside(linked_entry& removed) noexcept {
  const std::scoped_lock lock(mutex_);
  if (removed.is_linked()) {
    set_aside_.erase(removed);
    update_backlog_state(1);
  }
}

void run_queue::put_back(entry& popped, linked_entry& as) noexcept {
  const std::scoped_lock lock(mutex_);
  as.work.reset(task_access::state_of(popped.work));
  task_access::detach_state(popped.work);
  as.was_set_aside = true;
  set_aside_.push_back(as);
  if (has_own_order_) {
    cursors_.head.add_positions(-1U);
  } else {
    ++backlog_tickets_;
    cursors_.tail.set_flag(cursors::ring_closed, true);
  }
  update_backlog_state(0);
}

void run_queue::add_bypassed(std::uint32_t tickets) noexcept {
  const std::scoped_lock lock(mutex_);
  bypassed_ += tickets;
  add_unpositioned(tickets);
}

bool run_queue::pop_from_backlog(entry& into, std::uint32_t stop_flags) noexcept {
  const std::scoped_lock lock(mutex_);
  const cursor first = cursors_.head.load();
  if (first.has(stop_flags) || (!has_own_order_ && first.position != tail())) {
    return false;
  }
  if (pop_set_aside(into)) {
    return true;
  }
  if (backlog_.empty()) {
    return false;
  }
  backlog_.pop_next(into);
  refill_ring();
  update_backlog_state(1);
  return true;
}

bool run_queue::pop_set_aside(entry& into) noexcept {
  linked_entry* const first = set_aside_.first();
  if (first != nullptr) {
    set_aside_.erase(*first);
    first->take(into);
    update_backlog_state(1);
  }
  return first != nullptr;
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

std::uint32_t run_queue::arrivals() const noexcept {
  const std::scoped_lock lock(mutex_);
  return has_own_order_ ? static_cast<std::uint32_t>(backlog_.arrivals())
                        : tail() + unpositioned_.load() - bypassed_;
}

bool run_queue::has_older_than(std::uint32_t arrival) const noexcept {
  const std::scoped_lock lock(mutex_);
  if (backlog_.empty() && (has_own_order_ || head() == tail())) {
    return false;
  }
  const auto oldest = static_cast<std::uint32_t>(has_own_order_ ? backlog_.oldest()
                                                                : head() + unpositioned_.load() -
                                                                      bypassed_ - backlog_tickets_);
  return static_cast<std::int32_t>(arrival - oldest) > 0;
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

bool run_queue::try_claim_slot(std::uint32_t& position, std::uint32_t stop_flags) noexcept {
  for (cursor seen = cursors_.tail.load(); !seen.has(stop_flags);) {
    position = seen.position;
    if (!ring_.is_vacant(position)) {
      if (!cursors_.tail.reload(seen)) {
        return false;
      }
    } else if (cursors_.tail.compare_exchange(seen, {position + 1, seen.places})) {
      return true;
    }
  }
  return false;
}

void run_queue::add_unpositioned(std::uint32_t tickets) noexcept {
  unpositioned_.store(unpositioned_.load(std::memory_order_relaxed) + tickets,
                      std::memory_order_release);
}

void run_queue::refill_ring() noexcept {
  std::uint32_t moved = 0;
  for (std::uint32_t position = 0;
       !has_own_order_ && !backlog_.empty() && try_claim_slot(position, 0); ++moved) {
    entry next;
    backlog_.pop_next(next);
    ring_.task_at(position) = std::move(next.work);
    ring_.publish(position, next.metadata);
  }
  if (moved > 0) {
    backlog_tickets_ -= moved;
    add_unpositioned(-moved);
  }
}

void run_queue::update_backlog_state(std::size_t tickets_gone) noexcept {
  const bool has_backlog = !backlog_.empty() || !set_aside_.empty();
  if (has_backlog_.load(std::memory_order_relaxed) != has_backlog) {
    has_backlog_.store(has_backlog, std::memory_order_relaxed);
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
