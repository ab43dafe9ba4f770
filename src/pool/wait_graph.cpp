#include "pool/wait_graph.hpp"

#include "pool/key_table.hpp"
#include "pool/scheduled_task.hpp"

namespace millrace::detail {

// A waiter can go on if any of those in its way can, so this looks for one thread that is free.
class wait_graph::search {
 public:
  search(wait_graph& graph, const task_waiter& origin, std::size_t concurrency) noexcept
      : waiters_(graph.waiters_),
        number_(++graph.searches_),
        origin_(origin),
        concurrency_(concurrency) {}

  [[nodiscard]] task_waiter* submitter() const noexcept { return submitter_; }

  bool can_go_on(task_waiter& waiter) noexcept {
    if (waiter.last_search == number_) {
      return false;
    }
    waiter.last_search = number_;
    submitter_ = submitter_ == nullptr && waiter.is_submitter ? &waiter : submitter_;
    if (waiter.awaited != nullptr) {
      return gets_past(1, [&](const task_scope& held) { return held.state() == waiter.awaited; });
    }
    if (waiter.key == nullptr || (waiter.has_deadline && &waiter != &origin_)) {
      return true;
    }
    // A task that some thread holds, and that is still first in the order, is in the way of all.
    const scheduled_task* const first = waiter.key->order.first();
    const auto is_first = [first](const task_scope& held) { return held.record() == first; };
    if (first != nullptr && first != waiter.task && count(is_first) > 0) {
      return gets_past(1, is_first);
    }
    return gets_past(concurrency_, [&](const task_scope& held) {
      return held.record() != nullptr && held.record()->key == waiter.key &&
             !held.record()->is_linked();
    });
  }

 private:
  // Whether fewer than `enough` tasks in the way are held by waiters, or one of those can go on.
  template <class InTheWay>
  bool gets_past(std::size_t enough, InTheWay is_in_the_way) noexcept {
    if (count(is_in_the_way) < enough) {
      return true;
    }
    for (task_waiter* each = waiters_.first(); each != nullptr; each = each->next()) {
      if (count(*each, is_in_the_way) > 0 && can_go_on(*each)) {
        return true;
      }
    }
    return false;
  }

  template <class Predicate>
  [[nodiscard]] std::size_t count(Predicate matches) const noexcept {
    std::size_t found = 0;
    for (const task_waiter* each = waiters_.first(); each != nullptr; each = each->next()) {
      found += count(*each, matches);
    }
    return found;
  }

  template <class Predicate>
  static std::size_t count(const task_waiter& holder, Predicate matches) noexcept {
    std::size_t found = 0;
    for (const task_scope* held = holder.holds; held != nullptr; held = held->outer()) {
      found += matches(*held) ? 1U : 0U;
    }
    return found;
  }

  const intrusive_list<task_waiter>& waiters_;
  const std::uint64_t number_;
  const task_waiter& origin_;
  const std::size_t concurrency_;
  task_waiter* submitter_ = nullptr;  // The first that it came by.
};

bool wait_graph::add(waking_lock& lock, task_waiter& added, std::size_t concurrency) noexcept {
  waiters_.push_back(added);
  search look(*this, added, concurrency);
  if (look.can_go_on(added)) {
    return true;
  }
  task_waiter& loser = look.submitter() != nullptr ? *look.submitter() : added;
  waiters_.erase(loser);
  loser.must_give_up = true;
  loser.unpark(lock);
  return &loser != &added;
}

}  // namespace millrace::detail
