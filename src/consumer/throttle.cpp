#include "consumer/throttle.hpp"

#include <algorithm>
#include <chrono>

#include "pool/feeding.hpp"
#include "queues/shared_rate.hpp"

namespace millrace::detail::consuming {

throttle::throttle(thread_pool& pool) : pool_(pool) {
  pacer_.follow(rate_state_of(pool));
}

bool throttle::begin_round(inbox::workload load, clock::time_point now) {
  load_ = load;
  now_ = now;
  return pacer_.follow(rate_state_of(pool_)) &&
         load.unstarted > pacer_.starts_within(2 * rate_pacer::horizon, now);
}

void throttle::record_taken(held_message& taken) noexcept {
  pause_.record_taken(taken);
  ++load_.unstarted;
}

void throttle::record_finished(const message_list& finished, const subscription& loans) {
  for (const held_message& each : finished) {
    if (each.busy_for == interval{}) {
      pause_.record_other(each);
    } else {
      pause_.record_busy(each, loans.can_defer(), now_);
    }
  }
}

std::size_t throttle::room(std::size_t held) const noexcept {
  return std::min({pause_.room(now_), room_in_rate(), share() - std::min(share(), held)});
}

std::size_t throttle::share() const noexcept {
  return is_limited_ ? most_running() : unbounded;
}

clock::time_point throttle::next_look() const noexcept {
  if (now_ < pause_.ends()) {
    return pause_.ends();
  }
  if (room_in_rate() == 0) {
    return std::max(now_ + horizon() / 2, pacer_.next_start() - horizon());
  }
  return clock::time_point::max();
}

// A message that has a turn under a shared rate can't wait long for the pool's rate as well.
clock::duration throttle::horizon() const noexcept {
  return is_limited_ ? start_window / 2 : rate_pacer::horizon;
}

std::size_t throttle::room_in_rate() const noexcept {
  const std::size_t starts = pacer_.starts_within(horizon(), now_);
  return starts - std::min(starts, load_.unstarted);
}

}  // namespace millrace::detail::consuming
