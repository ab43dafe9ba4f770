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
    if (!keep(worth_waiting ? pool_.try_reserve(place_handover) : pool_.try_reserve())) {
      break;
    }
  }
  return std::min(wanted, unused_.size());
}

permit permit_pool::take() {
  permit place = std::move(unused_.back());
  unused_.pop_back();
  return place;
}

void permit_pool::request() {
  if (request_) {
    return;
  }
  const auto promise = std::make_shared<std::promise<permit>>();
  pending_request next{.cancellation = {}, .answer = promise->get_future()};
  pool_.async_reserve(
      [promise, wake = wake_](permit answer) {
        promise->set_value(std::move(answer));
        wake();
      },
      next.cancellation.get_token());
  request_ = std::move(next);
}

void permit_pool::collect_answer() {
  if (request_ && request_->answer.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    permit answer = request_->answer.get();
    request_.reset();
    keep(std::move(answer));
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

bool permit_pool::keep(permit answer) {
  if (!answer) {
    saw_shutdown_ = saw_shutdown_ || answer.status() == admission::shut_down;
    return false;
  }
  unused_.push_back(std::move(answer));
  return true;
}

}  // namespace millrace::detail::consuming
