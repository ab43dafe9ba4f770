#include "pool/backlog.hpp"

#include <algorithm>
#include <utility>

#include <millrace/detail/task_factory.hpp>

namespace millrace::detail {

void backlog::push(task& work, const task_metadata& metadata, int priority,
                   std::vector<task>& tombstones) {
  const bool purge_is_due = size_ >= purge_at_;
  if (purge_is_due) {
    tombstones.reserve(tombstones.size() + size_ + 1);
  }
  record& added = records_.emplace_back(metadata, arrivals_, priority);
  if (order_) {
    try {
      order_->push(added.ticket());
    } catch (...) {
      records_.pop_back();
      throw;
    }
  }
  added.queued.work = std::move(work);
  ++arrivals_;
  ++size_;
  if (purge_is_due) {
    purge(tombstones);
  }
}

void backlog::pop_next(entry& into) noexcept {
  take(order_ ? find(order_->pop().sequence) : records_.front(), into);
}

void backlog::pop_oldest(entry& into) noexcept {
  if (order_) {
    order_->erase(records_.front().ticket());
  }
  take(records_.front(), into);
}

backlog::record& backlog::find(std::uint64_t sequence) noexcept {
  // The records that came since holes were last closed are numbered without gaps.
  const std::uint64_t age = arrivals_ - sequence;
  auto found = records_.end() - static_cast<std::ptrdiff_t>(age <= records_.size() ? age : 0);
  if (found == records_.end() || found->sequence != sequence) {
    found = std::ranges::lower_bound(records_, sequence, {}, &record::sequence);
  }
  // A work queue that makes up a ticket spoils the order, but must not lose a task.
  return found != records_.end() && found->queued.work ? *found : records_.front();
}

void backlog::take(record& held, entry& into) noexcept {
  into = std::move(held.queued);
  --size_;
  close_holes();
}

void backlog::purge(std::vector<task>& tombstones) noexcept {
  for (record& each : records_) {
    const future_state* state = task_access::state_of(each.queued.work);
    if (state != nullptr && state->is_claimed()) {
      if (order_) {
        order_->erase(each.ticket());
      }
      tombstones.push_back(std::move(each.queued.work));
      --size_;
    }
  }
  purge_at_ = (2 * size_) + least_to_purge;
  close_holes();
}

// Sweeping only when holes are by far the majority keeps the cost constant for each task.
void backlog::close_holes() noexcept {
  constexpr std::size_t holes_tolerated = 1024;
  const auto is_hole = [](const record& each) { return !each.queued.work; };
  while (!records_.empty() && is_hole(records_.front())) {
    records_.pop_front();
  }
  if (records_.size() > (2 * size_) + holes_tolerated) {
    std::erase_if(records_, is_hole);
  }
}

}  // namespace millrace::detail
