#include "pool/scheduler.hpp"

#include <chrono>
#include <utility>

namespace millrace::detail {
namespace {

bool try_claim_to_drop(const scheduled_task& task) noexcept {
  return task.state && !task.series && task.state->claim_queued();
}

}  // namespace

bool scheduler::set_limits(const rate_limit& rate, const key_limits& per_key) noexcept {
  const port::time_point now = port::now();
  starts_.change_rate(rate_, start_rate(rate), now);
  rate_ = start_rate(rate);
  queue_.set_gated(static_cast<bool>(rate_));
  if (!keys.set_limits(per_key, now)) {
    return false;
  }
  limits_places_.store(keys.places() != unbounded);
  records_starts_.store(keys.concurrency() > 1 || keys.rate());
  keys.for_each([this](key_state& key) {
    scheduled_task* const first = key.order.first();
    if (first != nullptr && first->stage == stages::awaiting_rate) {
      rate_waits_.erase(*first);
      first->stage = stages::behind_key;
    } else if (first != nullptr && first->stage == stages::queued && first->state->is_claimed()) {
      start(*first);
    }
    release_first(key);
  });
  return true;
}

void scheduler::reserve() {
  delays_.reserve(records_ + 1);
  rate_waits_.reserve(records_ + 1);
}

void scheduler::add(scheduled_task& added) noexcept {
  ++records_;
  ++waiting_;
  if (added.due != port::time_point{}) {
    added.stage = stages::delayed;
    periodic_waiting_ += added.series ? 1U : 0U;
    delays_.push(added, added.due);
  } else {
    release_due();  // The timer may be late, and what is due came first.
    make_due(added);
  }
}

void scheduler::add_in_caller(scheduled_task& added) noexcept {
  release_due();
  added.key->order.push_back(added);
}

void scheduler::start(scheduled_task& started) noexcept {
  if (started.stage == stages::started) {
    return;
  }
  leave_orders(started);
  stop_waiting(started);
  started.stage = stages::started;
  if (key_state* const key = started.key) {
    ++key->running;
    if (keys.rate()) {
      key->starts.count_start(keys.rate(), port::now());
    }
    release_first(*key);
  }
}

void scheduler::remove(scheduled_task& removed) noexcept {
  if (removed.stage == stages::started && removed.key != nullptr) {
    --removed.key->running;
  }
  leave_orders(removed);
  stop_waiting(removed);
  queue_.erase(removed.held);
  if (removed.state && --records_ == 0) {
    delays_.trim();
    rate_waits_.trim();
  }
  if (removed.key != nullptr) {
    release_first(*removed.key);
  }
}

void scheduler::release_due(port::time_point now) noexcept {
  while (scheduled_task* const first = rate_waits_.pop_due(now)) {
    release(*first);
  }
  while (scheduled_task* const due = delays_.pop_due(now)) {
    periodic_waiting_ -= due->series ? 1U : 0U;
    make_due(*due);
  }
}

void scheduler::make_due(scheduled_task& due) noexcept {
  due.stage = stages::behind_key;
  due.age.arrival = compares_ages_ ? queue_.arrivals() : 0;
  by_age_.push_back(due.age);
  if (due.key != nullptr) {
    due.key->order.push_back(due);
    release_first(*due.key);
  } else {
    release(due);
  }
}

void scheduler::release_first(key_state& key) noexcept {
  scheduled_task* const first = key.order.first();
  const port::time_point opens = keys.opens_at(key);
  if (first == nullptr || first->stage != stages::behind_key || opens == port::never ||
      is_stopped_) {
    return;
  }
  if (keys.rate() && port::now() < opens) {
    first->stage = stages::awaiting_rate;
    rate_waits_.push(*first, opens);
  } else {
    release(*first);
  }
}

void scheduler::release(scheduled_task& ready) noexcept {
  --waiting_;
  ready.stage = stages::queued;
  queue_.push_accepted(ready.held, tombstones);
}

// For a task that gets past the run queue, which counts it all the same.
void scheduler::stop_waiting(scheduled_task& task) noexcept {
  if (task.is_waiting()) {
    (task.stage == stages::delayed ? delays_ : rate_waits_).erase(task);
    periodic_waiting_ -= task.series && task.stage == stages::delayed ? 1U : 0U;
    --waiting_;
    queue_.count_bypass();
  }
}

void scheduler::leave_orders(scheduled_task& task) noexcept {
  if (task.is_linked()) {
    task.key->order.erase(task);
  }
  if (task.age.is_linked()) {
    by_age_.erase(task.age);
  }
}

port::time_point scheduler::worth_waking_at() const noexcept {
  constexpr std::chrono::nanoseconds longest_between = std::chrono::microseconds(250);
  return opens_at() + std::clamp(longest_between - rate_.spacing, {}, rate_.tolerance / 4);
}

future_state* scheduler::claim_oldest() noexcept {
  for (auto* each = by_age_.first(); each != nullptr; each = each->next()) {
    if (queue_.has_older_than(each->arrival)) {
      break;
    }
    if (try_claim_to_drop(each->owner)) {
      return each->owner.state.get();
    }
  }
  return nullptr;
}

future_state* scheduler::claim_oldest_of(const key_state& key) noexcept {
  for (scheduled_task* each = key.order.first(); each != nullptr; each = each->next()) {
    if (try_claim_to_drop(*each)) {
      return each->state.get();
    }
  }
  return nullptr;
}

future_state* scheduler::claim_delayed() noexcept {
  while (scheduled_task* const first = delays_.pop_due(port::never)) {
    if (first->state->claim_queued()) {
      return first->state.get();
    }
  }
  return nullptr;
}

bool scheduler::take_waiting(entry& into) noexcept {
  scheduled_task* next = nullptr;
  while (next == nullptr && !by_age_.empty()) {
    scheduled_task& oldest = by_age_.first()->owner;
    by_age_.erase(oldest.age);
    next = oldest.is_waiting() ? &oldest : nullptr;
  }
  next = next != nullptr ? next : delays_.pop_due(port::never);
  if (next != nullptr) {
    next->held.take(into);
  }
  return next != nullptr;
}

void scheduler::report(pool_stats& into, port::time_point now) noexcept {
  keys.forget_recovered(now);
  into.keys = keys.size();
  into.delayed = delays_.size();
  into.waiting_for_rate = rate_waits_.size();
  into.waiting_for_key = waiting_ - delays_.size() - rate_waits_.size();
  // A rate with its whole burst to spare is not what tasks are waiting for.
  if (rate_ && !starts_.is_full(now)) {
    const std::size_t runnable = into.queued - std::min(into.queued, waiting_);
    into.waiting_for_rate += runnable - std::min(runnable, starts_.available(rate_, now));
  }
}

}  // namespace millrace::detail
