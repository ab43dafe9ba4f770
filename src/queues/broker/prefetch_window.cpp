#include "queues/broker/prefetch_window.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace millrace::detail {
namespace {

/// Every broker can count this far.
constexpr std::size_t most_prefetch = 32766;

/// How many subscriptions a window is cut into, where loans end with their subscription.
constexpr std::size_t single_subscriptions = 256;
constexpr std::size_t bulk_subscriptions = 64;

std::size_t divided_up(std::size_t dividend, std::size_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

}  // namespace

void prefetch_window::fit(std::size_t size) {
  collect();
  shrink_to(loans_ == 0 && fragmented(size) ? 0 : size);
  if (closing_ > 0) {
    remove_closing();
  } else if (!finished_.empty()) {
    link_.acknowledge(finished_);
    finished_.clear();
  }
  grow_to(size);
}

void prefetch_window::sync() {
  link_.acknowledge(std::exchange(finished_, {}));
  link_.sync();
}

std::vector<message_ptr> prefetch_window::take_arrivals() {
  collect();
  return std::exchange(arrivals_, {});
}

void prefetch_window::acknowledge(message_ptr finished) {
  abandon(*finished);
  finished_.push_back(std::move(finished));
}

void prefetch_window::abandon(const received_message& unwanted) {
  if (unwanted.source != queue_role::main) {
    return;
  }
  prefetch_subscription& owner = subscriptions_.at(unwanted.subscription);
  --owner.loans;
  --loans_;
  if (owner.state == phase::cancelled) {
    --cancelled_;
    if (owner.loans == 0) {
      subscriptions_.erase(unwanted.subscription);
    }
  }
}

void prefetch_window::collect() {
  for (message_ptr& each : link_.take()) {
    if (each->source == queue_role::main) {
      // A message may come after its subscription was cancelled and forgotten.
      prefetch_subscription& owner = subscriptions_[each->subscription];
      ++owner.loans;
      ++loans_;
      cancelled_ += owner.state == phase::cancelled ? 1 : 0;
    }
    arrivals_.push_back(std::move(each));
  }
}

void prefetch_window::shrink_to(std::size_t size) {
  // Bulk first, or it could come to fill the window, and no group would be served.
  while (singles_in(size) > 0 && open_bulk_ > size - singles_in(size) && end_one(2)) {
  }
  while (open_ > 0 && open_ + cancelled_ > size && end_one(1)) {
  }
}

// A full subscription is left open: it brings nothing until one of its loans ends, and another's
// may end first. False if all that are large enough are full.
bool prefetch_window::end_one(std::size_t least_size) {
  const auto can_end = [&](const auto& each) {
    return each.second.state == phase::open && each.second.loans < each.second.size &&
           each.second.size >= least_size;
  };
  const auto chosen = std::ranges::min_element(subscriptions_, {}, [&](const auto& each) {
    return std::tuple(!can_end(each), each.second.loans, each.second.size);
  });
  if (!can_end(*chosen)) {
    return false;
  }
  auto& [id, ending] = *chosen;
  open_ -= ending.size;
  open_bulk_ -= ending.size > 1 ? ending.size : 0;
  if (!loans_outlive_subscription_) {
    ending.state = phase::closing;
    closing_ += ending.size;
    return true;
  }
  link_.unsubscribe(id);
  ending.state = phase::cancelled;
  cancelled_ += ending.loans;
  if (ending.loans == 0) {
    subscriptions_.erase(chosen);
  }
  collect();
  return true;
}

// A subscription must be empty when it ends, yet emptying it makes the broker fill it again.
void prefetch_window::remove_closing() {
  const auto removable = [](const auto& each) {
    return each.second.state == phase::closing && each.second.loans == 0;
  };
  const bool pausing = std::ranges::any_of(subscriptions_, removable);
  if (pausing) {
    link_.pause();
    collect();
  }
  std::vector<message_ptr> sendable;
  for (message_ptr& each : std::exchange(finished_, {})) {
    const auto owner = subscriptions_.find(each->subscription);
    const bool must_wait = owner != subscriptions_.end() && owner->second.state == phase::closing &&
                           owner->second.loans > 0;
    (must_wait ? finished_ : sendable).push_back(std::move(each));
  }
  link_.acknowledge(sendable);
  if (pausing) {
    for (const auto& each : subscriptions_) {
      if (removable(each)) {
        link_.unsubscribe(each.first);
        closing_ -= each.second.size;
      }
    }
    std::erase_if(subscriptions_, removable);
    link_.resume();
  }
}

void prefetch_window::grow_to(std::size_t size) {
  while (capacity() < size) {
    const bool lacks_singles = open_ - open_bulk_ < singles_in(size);
    const std::size_t more = lacks_singles ? 1 : std::min(size - capacity(), bulk_prefetch(size));
    subscriptions_[link_.subscribe(more)] = {.state = phase::open, .size = more};
    open_ += more;
    open_bulk_ += more > 1 ? more : 0;
  }
}

std::size_t prefetch_window::singles_in(std::size_t size) const {
  return loans_outlive_subscription_ ? 0 : std::min(size, single_subscriptions);
}

std::size_t prefetch_window::bulk_prefetch(std::size_t size) const {
  const std::size_t pieces = loans_outlive_subscription_ ? 1 : bulk_subscriptions;
  return std::clamp<std::size_t>(divided_up(size - singles_in(size), pieces), 1, most_prefetch);
}

/// Whether it is made up otherwise than a new window of this size would be.
bool prefetch_window::fragmented(std::size_t size) const {
  const std::size_t singles = singles_in(size);
  return capacity() == size &&
         subscriptions_.size() != singles + divided_up(size - singles, bulk_prefetch(size));
}

}  // namespace millrace::detail
