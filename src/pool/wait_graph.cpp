#include "pool/wait_graph.hpp"

#include "pool/key_table.hpp"
#include "pool/scheduled_task.hpp"

namespace millrace::detail {

// A waiter can go on if any of those in its way can, so this looks for one thread that is free.
class wait_graph::search {
 public:
  search(wait_graph& graph, task_waiter& origin, std::size_t concurrency) noexcept
      : waiters_(graph.waiters_),
        number_(++graph.searches_),
        origin_(origin),
        concurrency_(concurrency),
        loser_(&origin) {}

  // Who is to give up, if the origin can't go on.
  [[nodiscard]] task_waiter& loser() const noexcept { return *loser_; }

  bool can_go_on(task_waiter& waiter) noexcept {
    if (waiter.last_search == number_) {
      return false;
    }
    waiter.last_search = number_;
    loser_ = reluctance(waiter) < reluctance(*loser_) ? &waiter : loser_;
    if (waiter.awaited != nullptr) {
      return gets_past(1, [&](const task_scope& held) { return held.state() == waiter.awaited; });
    }
    if (waiter.key == nullptr || (waiter.has_deadline && &waiter != &origin_)) {
      return true;
    }
    const auto is_running = [&](const task_scope& held) {
      return held.record() != nullptr && held.record()->key == waiter.key &&
             held.record()->stage == scheduled_task::stages::started;
    };
    if (count(is_running) >= concurrency_) {
      return gets_past(concurrency_, is_running);
    }
    // A task that some thread holds, and that is still first in the order, is in the way of all.
    const scheduled_task* const first = waiter.key->order.first();
    return first == nullptr || first == waiter.task ||
           gets_past(1, [first](const task_scope& held) { return held.record() == first; });
  }

 private:
  // A submitter never asked to wait. A wait for an end may be a destructor's, and can't be woken.
  static int reluctance(const task_waiter& waiter) noexcept {
    if (waiter.is_submitter) {
      return 0;
    }
    return waiter.awaited == nullptr ? 1 : 2;
  }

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
  task_waiter* loser_;
};

bool wait_graph::add(waking_lock& lock, task_waiter& added, std::size_t concurrency) noexcept {
  waiters_.push_back(added);
  search look(*this, added, concurrency);
  if (look.can_go_on(added)) {
    return true;
  }
  task_waiter& loser = look.loser();
  waiters_.erase(loser);
  loser.must_give_up = true;
  loser.unpark(lock);
  return &loser != &added;
}

}  // namespace millrace::detail
