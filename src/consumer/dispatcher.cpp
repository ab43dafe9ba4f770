#include "consumer/dispatcher.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "consumer/handler_task.hpp"
#include "pool/feeding.hpp"

namespace millrace::detail::consuming {

dispatcher::dispatcher(std::shared_ptr<inbox> destination, const handler_runner& runner)
    : inbox_(std::move(destination)), runner_(runner) {}

void dispatcher::add(message_list batch, std::size_t most) noexcept {
  // A suspect that waited for the rest of its batch would miss its turn every time.
  const bool has_timed_suspect = std::ranges::any_of(
      batch, [](const held_message& each) { return each.runs_alone && each.start_at; });
  while (!batch.empty()) {
    held_message& next = batch.front();
    if (is_failure(next.result.outcome)) {
      move_first(batch, finished_);
    } else if (most == 0 || (has_timed_suspect && !next.runs_alone)) {
      give_back(batch, next.result.receipt, finished_);
    } else {
      move_first(batch, pending_);
      --most;
    }
  }
}

void dispatcher::start_pending(permit_pool& permits, const byte_ledger& bytes) {
  if (quarantine_.is_isolating()) {
    return;
  }
  message_list batch;
  std::vector<placement> places;
  places.reserve(pending_.size());
  // The pool stops counting a message's bytes when its handler returns a future.
  const bool checks_bytes = runner_.returns_futures() && bytes.has_budget();
  std::size_t bytes_left = checks_bytes ? pending_bytes() : 0;
  try {
    while (!pending_.empty() && (!checks_bytes || next_fits(bytes, bytes_left))) {
      held_message& next = pending_.front();
      bytes_left -= checks_bytes ? next.bytes : 0;
      next.weight = bytes.weight_of(next);
      permit place = permits.take(next.weight);
      if (!place) {
        break;
      }
      next.task.outcome = std::make_unique<future<void>>();
      if (next.runs_alone) {
        quarantine_.add(pending_, std::move(place));
      } else {
        places.emplace_back(next, std::move(place));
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
  if (pending_.empty() || quarantine_.is_isolating() || !next_fits(bytes, pending_bytes())) {
    return std::nullopt;
  }
  return bytes.weight_of(pending_.front());
}

bool dispatcher::next_fits(const byte_ledger& bytes, std::size_t pending_bytes) const {
  return bytes.total() - pending_bytes <= bytes.budget() - bytes.weight_of(pending_.front());
}

std::size_t dispatcher::pending_bytes() const noexcept {
  std::size_t total = 0;
  for (const held_message& each : pending_) {
    total += each.bytes;
  }
  return total;
}

void dispatcher::start_suspect(subscription& loans) {
  if (!is_idle()) {
    return;
  }
  if (auto next = quarantine_.isolate_next(loans, finished_)) {
    placement place(next->message.front(), std::move(next->place));
    post(std::move(next->message), {&place, 1});
  }
}

void dispatcher::finish(message_list collected) noexcept {
  for (held_message& each : collected) {
    if (!each.has_started && each.task.outcome && each.task.outcome->valid()) {
      each.task.outcome->cancel();
    }
  }
  in_inbox_ -= collected.size();
  finished_.splice(finished_.end(), collected);
  if (in_inbox_ == 0) {
    quarantine_.end_isolation();
  }
}

void dispatcher::give_back_unstarted() noexcept {
  quarantine_.give_back_all(finished_);
  give_back(pending_, finished_);
  inbox_->give_back_waiting();
}

void dispatcher::revoke(std::uint64_t receipt) {
  interrupt(receipt);
}

void dispatcher::cancel(std::uint64_t receipt) {
  if (held_message* const found = interrupt(receipt)) {
    found->is_cancelled = true;
  }
}

held_message* dispatcher::interrupt(std::uint64_t receipt) {
  give_back(pending_, receipt, finished_);
  quarantine_.give_back_one(receipt, finished_);
  const auto finished = find_loan(finished_, receipt);
  held_message* const found = finished != finished_.end() ? &*finished : inbox_->withdraw(receipt);
  if (found != nullptr) {
    found->stop.request_stop();
  }
  return found;
}

message_list dispatcher::take_finished() noexcept {
  return std::exchange(finished_, {});
}

void dispatcher::post(message_list batch, std::span<placement> places) {
  in_inbox_ += batch.size();
  inbox_->add(std::move(batch));
  try {
    for (auto& [ticket, outcome, turn, place] : places) {
      if (turn) {
        const clock::time_point now = clock::now();
        set_delay(place, std::max(*turn, now) - now);
      }
      *outcome = std::move(place).submit(handler_task(inbox_, runner_, ticket));
    }
  } catch (const rejected&) {
    inbox_->stop();  // The pool has shut down. This gives back the messages that got no task.
  }
}

}  // namespace millrace::detail::consuming
