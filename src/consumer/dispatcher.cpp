#include "consumer/dispatcher.hpp"

#include <utility>
#include <vector>

#include "consumer/handler_task.hpp"

namespace millrace::detail::consuming {

dispatcher::dispatcher(std::shared_ptr<inbox> destination, const handler_runner& runner)
    : inbox_(std::move(destination)), runner_(runner) {}

void dispatcher::add(message_list batch) noexcept {
  while (!batch.empty()) {
    move_first(batch, is_failure(batch.front().result.outcome) ? finished_ : pending_);
  }
}

void dispatcher::start_pending(permit_pool& permits, const byte_ledger& bytes) {
  if (quarantine_.is_isolating()) {
    return;
  }
  message_list batch;
  std::vector<weighted_permit> places;
  places.reserve(pending_.size());
  try {
    while (!pending_.empty()) {
      held_message& next = pending_.front();
      next.weight = bytes.weight_of(next);
      permit place = permits.take(next.weight);
      if (!place) {
        break;
      }
      if (next.runs_alone) {
        quarantine_.add(pending_, std::move(place));
      } else {
        places.push_back({std::move(place), next.weight});
        move_first(pending_, batch);
      }
    }
  } catch (...) {
    give_back(batch, finished_);
    throw;
  }
  post(std::move(batch), places);
}

std::optional<std::size_t> dispatcher::weight_to_request(const byte_ledger& bytes) const {
  if (pending_.empty() || quarantine_.is_isolating()) {
    return std::nullopt;
  }
  std::size_t ahead = bytes.total();
  for (const held_message& each : pending_) {
    ahead -= each.bytes;
  }
  const std::size_t weight = bytes.weight_of(pending_.front());
  return ahead <= bytes.budget() - weight ? std::optional(weight) : std::nullopt;
}

void dispatcher::start_suspect(subscription& loans) {
  if (!is_idle()) {
    return;
  }
  if (auto next = quarantine_.isolate_next(loans, finished_)) {
    weighted_permit place{std::move(next->place), next->message.front().weight};
    post(std::move(next->message), {&place, 1});
  }
}

void dispatcher::finish(message_list collected) noexcept {
  in_inbox_ -= collected.size();
  finished_.splice(finished_.end(), collected);
  if (in_inbox_ == 0) {
    quarantine_.end_isolation();
  }
}

void dispatcher::give_back_unstarted() noexcept {
  quarantine_.give_back_all(finished_);
  give_back(pending_, finished_);
}

message_list dispatcher::take_finished() noexcept {
  return std::exchange(finished_, {});
}

void dispatcher::post(message_list batch, std::span<weighted_permit> places) {
  in_inbox_ += batch.size();
  inbox_->add(std::move(batch));
  try {
    for (auto& [place, weight] : places) {
      std::move(place).post(handler_task(inbox_, runner_, weight));
    }
  } catch (const rejected&) {
    inbox_->stop();  // The pool has shut down. This gives back the messages that got no task.
  }
}

}  // namespace millrace::detail::consuming
