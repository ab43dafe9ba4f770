#include "consumer/quarantine.hpp"

#include <utility>

namespace millrace::detail::consuming {

void quarantine::add(message_list& from, permit place) {
  waiting_.push_back({.message = {}, .place = std::move(place)});
  move_first(from, waiting_.back().message);
}

std::optional<quarantine::suspect> quarantine::isolate_next(subscription& loans,
                                                            message_list& finished) {
  if (waiting_.empty() || isolating_) {
    return std::nullopt;
  }
  isolating_ = loans.isolate(waiting_.front().message.front().result.receipt);
  suspect next = std::move(waiting_.front());
  waiting_.pop_front();
  if (!isolating_) {
    give_back(next.message, finished);
    return std::nullopt;
  }
  return next;
}

void quarantine::give_back_all(message_list& finished) noexcept {
  for (suspect& each : waiting_) {
    give_back(each.message, finished);
  }
  waiting_.clear();
}

void quarantine::give_back_one(std::uint64_t receipt, message_list& finished) noexcept {
  waiting_.remove_if([&](suspect& each) { return give_back(each.message, receipt, finished); });
}

}  // namespace millrace::detail::consuming
