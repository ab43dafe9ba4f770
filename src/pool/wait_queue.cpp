#include "pool/wait_queue.hpp"

#include <utility>

#include "pool/durations.hpp"

namespace millrace::detail {

void wait_queue::push(waiter& arrived) noexcept {
  waiters_.push_back(arrived);
  begin_wait(port::now());
}

callback_queue wait_queue::serve(waking_lock& lock, capacity& places) noexcept {
  callback_queue due;
  while (needs_serving()) {
    places.set_watched(true);  // First, so that a place which the look misses is offered again.
    waiter& first = *waiters_.first();
    grant given = places.reserve(first.weight);
    if (given.verdict == admission::full) {
      misses_ += is_starving() ? 0U : 1U;
      break;
    }
    in_handoff_ = given.place && !first.on_answer;
    answer(lock, first, std::move(given), due);
  }
  return due;
}

callback_queue wait_queue::refuse(waking_lock& lock, waiter& refused, admission verdict) noexcept {
  callback_queue due;
  if (refused.is_linked()) {
    answer(lock, refused, {verdict}, due);
  } else if (!refused.answer) {
    refused.answer = grant{verdict};  // It is about to join, and will look here first.
  }
  return due;
}

callback_queue wait_queue::refuse_all(waking_lock& lock, admission verdict) noexcept {
  callback_queue due;
  while (!empty()) {
    answer(lock, *waiters_.first(), {verdict}, due);
  }
  return due;
}

void wait_queue::answer(waking_lock& lock, waiter& served, grant given,
                        callback_queue& due) noexcept {
  if (&served == waiters_.first()) {
    misses_ = 0;
  }
  waiters_.erase(served);
  end_wait(port::now());
  served.answer = std::move(given);
  if (served.on_answer) {
    due.push(std::move(served.on_answer));
  } else {
    served.thread.unpark(lock);
  }
}

void wait_queue::begin_wait(port::time_point now) noexcept {
  accrue(now);
  ++blocked_;
}

void wait_queue::end_wait(port::time_point now) noexcept {
  accrue(now);
  --blocked_;
}

void wait_queue::report(pool_stats& into, port::time_point now) noexcept {
  accrue(now);
  into.blocked += blocked_;
  accumulate(into.blocked_time, blocked_time_);
}

void wait_queue::accrue(port::time_point now) noexcept {
  accumulate(blocked_time_, now - std::exchange(accrued_until_, now), blocked_);
}

}  // namespace millrace::detail
