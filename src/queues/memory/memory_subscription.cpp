#include "queues/memory/memory_subscription.hpp"

#include <optional>
#include <string>
#include <utility>

#include "queues/message_bytes.hpp"
#include "queues/poison.hpp"
#include "queues/shared_rate.hpp"
#include "queues/shortage_rule.hpp"

namespace millrace::detail::memory {

memory_subscription::memory_subscription(shared_state& state, std::size_t window,
                                         std::function<void()> wake,
                                         std::function<void(std::string_view)> log)
    : state_(state), log_(std::move(log)), window_(window) {
  {
    const auto lock = state_.lock();
    id_ = ++state_.last_worker;
    self_ = &state_.workers[id_];
    self_->started = wall_clock::now();
  }
  state_.wakes.add(id_, std::move(wake));
}

memory_subscription::~memory_subscription() {
  state_.wakes.remove(id_);
  {
    const auto lock = state_.lock();
    for (const auto& [receipt, id] : loans_) {
      state_.messages.recover(id);
    }
    state_.workers.erase(id_);
  }
  if (const std::size_t held = loans_.size(); held > 0) {
    state_.wakes.wake_all();
    if (log_) {
      log_("recovered " + std::to_string(held) + (held == 1 ? " message" : " messages") +
           " from a worker that died");
    }
  }
}

std::vector<delivery> memory_subscription::exchange_within(std::span<const settlement> settled,
                                                           std::size_t room, std::size_t bytes) {
  auto lock = state_.lock();
  for (const settlement& each : settled) {
    settle(each);
  }
  state_.messages.release_due();  // A retry may have no delay.
  collect_notice();
  std::vector<delivery> batch = claim(room, bytes);
  const bool freed_work = !settled.empty() && may_claim();
  lock.unlock();
  if (freed_work) {
    state_.wakes.wake_all(id_);
  }
  return batch;
}

bool memory_subscription::isolate(std::uint64_t receipt) {
  const auto loan = loans_.find(receipt);
  if (loan == loans_.end()) {
    return false;
  }
  const auto lock = state_.lock();
  state_.messages.isolate(loan->second);
  return true;
}

bool memory_subscription::drained() {
  const auto lock = state_.lock();
  return state_.messages.records().size() == state_.messages.dead().size();
}

operator_notice memory_subscription::take_notice() {
  return std::exchange(notice_, {.limited = notice_.limited});
}

shortage memory_subscription::why_short() {
  const auto lock = state_.lock();
  const message_table& messages = state_.messages;
  const queue_limits& limits = state_.limits;
  return shortage_of({
      .has_runnable = messages.has_runnable(),
      .behind_key = messages.ready().size(),
      .delayed = messages.counts().delayed.value_or(0),
      .is_paused = state_.paused,
      .is_at_concurrency = messages.in_flight() >= limits.concurrency.value_or(unbounded),
      .is_at_rate = limits.rate.starts &&
                    !shared_rate(limits.rate, state_.rate_earned_at - steady_clock::now()).next(),
  });
}

void memory_subscription::settle(const settlement& how) {
  if (const auto loan = loans_.extract(how.receipt)) {
    state_.messages.settle(loan.mapped(), how);
    self_->receipts.erase(loan.mapped());
    self_->newly_cancelled.erase(loan.mapped());
  }
}

// A recall spares what the latest exchange lent, so it is noted under the same lock as the claim.
void memory_subscription::collect_notice() {
  for (const message_id id : std::exchange(self_->newly_cancelled, {})) {
    notice_.cancelled.push_back(self_->receipts.at(id));
  }
  notice_.recall = std::exchange(self_->recalled, false) || notice_.recall;
  notice_.limited = state_.limits.concurrency.has_value() || state_.limits.rate.starts.has_value();
}

bool memory_subscription::may_claim() const {
  return !state_.paused && state_.messages.has_runnable() &&
         state_.messages.in_flight() < state_.limits.concurrency.value_or(unbounded);
}

std::vector<delivery> memory_subscription::claim(std::size_t room, std::size_t bytes) {
  const auto now = steady_clock::now();
  std::optional<shared_rate> rate;
  if (state_.limits.rate.starts) {
    rate.emplace(state_.limits.rate, state_.rate_earned_at - now);
  }
  std::vector<delivery> batch;
  std::size_t taken = 0;
  while (batch.size() < room && loans_.size() < window_ && taken < bytes && may_claim()) {
    std::optional<steady_clock::time_point> start_at;
    if (rate) {
      const auto wait = rate->next();
      if (!wait) {
        break;
      }
      rate->book(*wait);
      start_at = now + *wait;
    }
    batch.push_back(lend(state_.messages.claim(id_)));
    batch.back().start_at = start_at;
    batch.back().start_within = rate ? rate->window() : interval();
    taken += message_bytes(batch.back().content);
  }
  if (rate) {
    state_.rate_earned_at = now + rate->debt();
  }
  return batch;
}

delivery memory_subscription::lend(const record& entry) {
  loans_.emplace(++last_receipt_, entry.id);
  self_->receipts.emplace(entry.id, last_receipt_);
  return {.content = entry.delivered(),
          .receipt = last_receipt_,
          .suspect = entry.suspected != suspicion::none,
          .defect = std::string(entry.suspected == suspicion::poison ? poison_reason : ""),
          .deferrals = entry.deferrals};
}

}  // namespace millrace::detail::memory
