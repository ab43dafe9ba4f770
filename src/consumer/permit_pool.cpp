#include "consumer/permit_pool.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

namespace millrace::detail::consuming {
namespace {

/// A task finishes its message a moment before the pool frees its place. Waiting that moment out
/// lets one exchange both settle a message and replace it.
constexpr std::chrono::milliseconds place_handover{1};

}  // namespace

permit_pool::permit_pool(thread_pool& pool, std::function<void()> wake)
    : pool_(pool), wake_(std::move(wake)) {}

std::size_t permit_pool::reserve(std::size_t wanted, std::size_t about_to_be_freed) {
  while (unused_.size() < wanted) {
    const bool worth_waiting = unused_.size() < about_to_be_freed;
    if (!keep(worth_waiting ? pool_.try_reserve(place_handover) : pool_.try_reserve(), 0)) {
      break;
    }
  }
  return std::min(wanted, unused_.size());
}

// A permit's weight is fixed, and a message's is known only after its place was reserved. The old
// place is freed first, since it may be the pool's last.
permit permit_pool::take(std::size_t weight) {
  if (!unused_.empty()) {
    weighted_permit last = std::move(unused_.back());
    unused_.pop_back();
    if (last.weight == weight) {
      return std::move(last.place);
    }
  }
  return pool_.try_reserve({.weight = weight});
}

std::size_t permit_pool::unused_weight() const noexcept {
  std::size_t total = 0;
  for (const weighted_permit& each : unused_) {
    total += each.weight;
  }
  return total;
}

void permit_pool::request(std::size_t weight) {
  if (request_ && request_->weight == weight) {
    return;
  }
  cancel_request();
  const auto promise = std::make_shared<std::promise<permit>>();
  pending_request next{.weight = weight, .cancellation = {}, .answer = promise->get_future()};
  pool_.async_reserve(
      [promise, wake = wake_](permit answer) {
        promise->set_value(std::move(answer));
        wake();
      },
      next.cancellation.get_token(), {.weight = weight});
  request_ = std::move(next);
}

void permit_pool::collect_answer() {
  if (request_ && request_->answer.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    pending_request answered = std::move(*request_);
    request_.reset();
    keep(answered.answer.get(), answered.weight);
  }
}

// The pool answers every request, and may have granted this one just before.
void permit_pool::cancel_request() noexcept {
  if (request_) {
    request_->cancellation.request_stop();
    const permit unwanted = request_->answer.get();
    request_.reset();
  }
}

bool permit_pool::keep(permit answer, std::size_t weight) {
  if (!answer) {
    saw_shutdown_ = saw_shutdown_ || answer.status() == admission::shut_down;
    return false;
  }
  unused_.push_back({std::move(answer), weight});
  return true;
}

}  // namespace millrace::detail::consuming
