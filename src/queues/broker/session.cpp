#include "queues/broker/session.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "queues/poison.hpp"

namespace millrace::detail {
namespace {

/// How often to look at copies that are not stored yet.
constexpr std::chrono::milliseconds backlog_tick{20};

// The most that is held beside the window while the broker stores nothing.
constexpr std::size_t most_held_copies = 1000;
constexpr std::size_t most_held_bytes = std::size_t{64} << 20U;

/// How often a message of a group may come back unacknowledged and keep its place.
constexpr unsigned free_returns = 3;

/// A suspect has lost its place already, and its next crash must count.
bool may_keep_place(const received_message& any) {
  return any.source == queue_role::main && !any.metadata.suspect && any.why_incomplete.empty();
}

/// A suspect runs only once its crash is on record, or it could crash workers without end. A key
/// runs only from the main queue, since only there does the broker keep it from other workers.
bool can_run_in_place(const message_copy& copy) {
  const received_message& original = *copy.original;
  const bool crash_would_count =
      original.source == queue_role::main ||
      (original.source == queue_role::delayed && original.redelivered == redelivery::none);
  return (copy.to == queue_role::main || copy.to == queue_role::delayed) &&
         !copy.metadata.suspect && crash_would_count &&
         (original.key.empty() || original.source == queue_role::main);
}

std::string text_of(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const std::exception& thrown) {
  return thrown.what();
}

}  // namespace

session::session(const broker_client& client, session_history& history,
                 const std::stop_token& abandoned)
    : client_(client),
      history_(history),
      link_(client.open_receiver(abandoned)),
      window_(*link_, client.target.traits),
      republisher_(client, [this] { interrupt(); }) {}

void session::settle(std::span<const settlement> settled) {
  std::vector<held_message> unstarted;
  for (const settlement& how : settled) {
    history_.keys.end_turn(how.receipt);
    auto held = loans_.extract(how.receipt);
    if (held.empty()) {
      continue;
    }
    quarantine_.release(how.receipt);
    const bool ran_alone = held.mapped().original->source == queue_role::isolated;
    if (how.outcome == verdict::acknowledge) {
      needs_sync_ = needs_sync_ || ran_alone;
      window_.acknowledge(std::move(held.mapped().original));
      continue;
    }
    if (ran_alone) {
      urgent_moves_.insert(held.mapped().original);
    }
    if (how.outcome == verdict::give_back && !how.deferred) {
      unstarted.push_back(std::move(held.mapped()));
    } else {
      replace(std::move(held.mapped()), how);
    }
  }
  give_back(std::move(unstarted));
}

std::vector<delivery> session::wait() {
  advance();
  if (failure_ && loans_.empty()) {
    close();
  }
  if (!can_deliver()) {
    wait_for_news(wanted_ > 0 && !failure_ ? link_->poll_side_queues() : steady::time_point::max());
  }
  if (!can_deliver()) {
    return {};
  }
  if (std::exchange(needs_sync_, false)) {
    window_.sync();
  }
  return std::exchange(ready_, {});
}

bool session::isolate(std::uint64_t receipt) {
  const auto found = loans_.find(receipt);
  if (found == loans_.end() || found->second.original->source == queue_role::isolated) {
    return found != loans_.end();
  }
  if (failure_ || backlog_.stalled) {
    return false;
  }
  loan suspect = std::move(loans_.extract(found).mapped());
  message_copy copy =
      quarantine_.admit(receipt, std::move(suspect.original), std::move(suspect.metadata));
  const std::string claim = copy.claim;
  republisher_.submit(std::move(copy));
  advance();
  give_back_unseen();
  while (!republisher_.idle() && !backlog_.stalled) {
    wait_for_news(steady::time_point::max());
    give_back_unseen();
  }
  if (republisher_.idle()) {
    window_.sync();
    link_->fetch_isolated(claim);
    advance();
  }
  if (!loans_.contains(receipt)) {
    quarantine_.release(receipt);  // Whoever finds the copy returns it to the main queue.
  }
  return loans_.contains(receipt);
}

bool session::drained() {
  const auto holds_nothing = [&] {
    advance();
    return loans_.empty() && !history_.keys.has_waiting() && republisher_.idle() && !failure_;
  };
  drain_detector& drain = history_.drain;
  return drain.look(holds_nothing() && !drain.expecting(steady::now()) && link_->looks_empty() &&
                    holds_nothing());
}

shortage session::why_short() {
  const std::uint64_t arrived =
      history_.last_receipt - std::exchange(receipt_at_supply_check_, history_.last_receipt);
  if (history_.keys.has_waiting()) {
    return shortage::key;
  }
  // A broker keeps retries and the rest of a group to itself, whatever room there is.
  if (history_.keys.has_turns() || history_.drain.expecting(steady::now())) {
    return shortage::unknown;
  }
  if (arrived + loans_.size() < room()) {
    return shortage::empty;
  }
  const std::optional<bool> has_backlog = link_->has_backlog();
  if (!has_backlog) {
    return shortage::unknown;
  }
  return *has_backlog ? shortage::none : shortage::empty;
}

void session::close() {
  closing_ = true;
  give_back_unseen();
  // What the consumer left unsettled goes back as if the worker had died.
  for (const auto& [receipt, unsettled] : std::exchange(loans_, {})) {
    window_.abandon(*unsettled.original);
  }
  if (!finish_moves()) {
    client_.target.options.log(client_.target.name() + " takes back " +
                               std::to_string(backlog_.count) +
                               " messages whose copies it did not store; they will run again");
    for (const message_ptr& original : republisher_.originals()) {
      window_.abandon(*original);
    }
    window_.fit(0);
    link_->sync();
  }
  link_->close();
  if (failure_) {
    std::rethrow_exception(failure_);
  }
}

void session::record_loss(const connection_lost& loss) {
  const auto now = steady::now();
  // What timed out may be a message that waited for its copy in a stall, even if that has ended
  // by the time the news comes.
  const bool timed_out = dynamic_cast<const delivery_timeout*>(&loss) != nullptr;
  const auto is_overdue = [&](steady::time_point began) {
    return (timed_out && !backlog_.stalled && began > last_stalled_) ||
           now - began >= client_.timeouts.long_loan;
  };
  const bool overdue = !loans_.empty() && is_overdue(loans_.begin()->second.began);
  const std::size_t held = loans_.size() + backlog_.count + history_.keys.take_all().size();
  // What is running will come again, and may turn out to be in a group.
  for (const auto& [receipt, running] : loans_) {
    history_.keys.begin_turn(receipt, *running.original);
  }
  for (const delivery& unseen : ready_) {
    history_.keys.end_turn(unseen.receipt);
  }
  history_.redeliveries.connection_lost(std::max(held, window_.capacity()),
                                        overdue ? loans_.begin()->second.original.get() : nullptr);
  // Even if nothing was held, something may have been on its way.
  history_.drain.expect_returns(std::max<std::size_t>(held, 1),
                                now + 3 * client_.target.address.heartbeat);
}

/// Acts on all that has happened, and sends all that is waiting.
void session::advance() {
  if (backlog_.stalled) {
    last_stalled_ = steady::now();
  }
  for (const republisher::result& done : republisher_.take_results()) {
    conclude(done);
  }
  backlog_ = republisher_.waiting();
  if (backlog_.stalled && room() > 0) {
    run_retries_in_place();
  }
  window_.fit(room());
  receive_all(window_.take_arrivals());
  while (auto next = room() > 0 ? history_.keys.take_next() : std::nullopt) {
    lend(std::move(*next));
  }
}

void session::conclude(const republisher::result& done) {
  const message_copy& copy = done.copy;
  needs_sync_ = urgent_moves_.erase(copy.original) != 0 || needs_sync_;
  if (done.error) {
    window_.abandon(*copy.original);
    if (!failure_) {
      failure_ = done.error;
      client_.target.options.log(text_of(failure_) + "; stopping once the other jobs have ended");
    }
    return;
  }
  last_stored_ = steady::now();
  if (copy.to == queue_role::delayed) {
    link_->expect_retry(copy.delay.after(last_stored_));
    history_.drain.expect_retry(copy.delay.after(last_stored_ + client_.timeouts.transit));
  }
  window_.acknowledge(copy.original);
}

void session::receive_all(const std::vector<message_ptr>& arrivals) {
  // A broker that has restarted flags nothing, not even what is still running here.
  const auto may_be_back_in_place = [&](const message_ptr& each) {
    return may_keep_place(*each) && (each->redelivered != redelivery::none ||
                                     (each->key.empty() && history_.keys.must_wait(*each)));
  };
  std::vector<message_ptr> returned;
  std::ranges::copy_if(arrivals, std::back_inserter(returned), may_be_back_in_place);
  const auto in_place = link_->find_grouped(returned, 1 + free_returns);
  for (const message_ptr& each : arrivals) {
    history_.drain.arrived(*each);
    if (!in_place.contains(each)) {
      receive(each);
      continue;
    }
    if (each->redelivered != redelivery::none) {
      static_cast<void>(history_.redeliveries.counts_as_crash(*each));  // Uses up its exemption.
    }
    history_.keys.add_last({each, each->metadata});
  }
}

void session::receive(const message_ptr& arrived) {
  const bool flagged = arrived->redelivered != redelivery::none;
  if (arrived->source == queue_role::isolated) {
    if (const auto receipt = quarantine_.claim(*arrived)) {
      loans_.emplace(*receipt, loan{{arrived, arrived->metadata}});
    } else {
      record_crash(
          quarantine::evict(arrived, flagged && history_.redeliveries.counts_as_crash(*arrived)));
    }
  } else if (arrived->source == queue_role::delayed && arrived->why_incomplete.empty()) {
    if (!closing_) {  // Or each acknowledgement would bring another.
      republisher_.submit({.original = arrived, .metadata = arrived->metadata});
    }
  } else if (!flagged || !defect_of(*arrived).empty()) {
    lend_in_turn({arrived, arrived->metadata});
  } else if (history_.redeliveries.counts_as_crash(*arrived)) {
    record_crash({.original = arrived, .metadata = arrived->metadata.after_crash()});
  } else {
    // A copy starts the broker's own count of deliveries afresh.
    republisher_.submit({.original = arrived, .metadata = arrived->metadata});
  }
}

void session::lend_in_turn(held_message next) {
  if (next.original->key.empty()) {
    lend(std::move(next));
  } else {
    history_.keys.add_last(std::move(next));
  }
}

void session::lend(held_message next) {
  const auto& [original, metadata] = next;
  const bool fits = original->size <= client_.target.options.max_message_size;
  ready_.push_back({.content = {.body = fits ? original->body() : std::string(),
                                .headers = original->headers,
                                .id = metadata.id,
                                .attempt = metadata.attempt,
                                .key = original->key,
                                .priority = original->priority},
                    .receipt = ++history_.last_receipt,
                    .suspect = metadata.suspect,
                    .defect = defect_of(*original),
                    .deferrals = metadata.deferrals});
  if (!original->key.empty()) {
    history_.keys.begin_turn(history_.last_receipt, *original);
  }
  loans_.emplace_hint(loans_.end(), history_.last_receipt, loan{std::move(next)});
}

// One that has used up its free returns is moved, so that a stop never costs an attempt.
void session::give_back(std::vector<held_message> unstarted) {
  std::unordered_set<message_ptr> in_place;
  std::vector<message_ptr> in_doubt;
  for (const auto& [original, metadata] : unstarted) {
    if (!may_keep_place(*original)) {
      continue;
    }
    if (!original->key.empty() && (!closing_ || original->redelivered == redelivery::none)) {
      in_place.insert(original);
    } else {
      in_doubt.push_back(original);
    }
  }
  in_place.merge(link_->find_grouped(in_doubt, closing_ ? free_returns : 1 + free_returns));
  for (held_message& each : unstarted) {
    if (!in_place.contains(each.original)) {
      replace(std::move(each), {.outcome = verdict::give_back});
    } else if (closing_) {
      window_.abandon(*each.original);
    } else {
      history_.keys.add_first(std::move(each));
    }
  }
}

void session::replace(held_message ended, const settlement& how) {
  message_copy copy{.original = std::move(ended.original), .metadata = ended.metadata.after(how)};
  if (!copy.original->why_incomplete.empty()) {
    copy.to = queue_role::dead;
    copy.metadata.reason = defect_of(*copy.original);
  } else if (how.outcome == verdict::dead_letter) {
    copy.to = queue_role::dead;
  } else if (how.outcome == verdict::retry ? how.delay != interval{} : how.deferred) {
    copy.to = queue_role::delayed;
    copy.delay = how.delay;
  }
  republisher_.submit(std::move(copy));
}

void session::record_crash(message_copy copy) {
  urgent_moves_.insert(copy.original);
  republisher_.submit(std::move(copy));
}

void session::run_retries_in_place() {
  for (message_copy& due : republisher_.withdraw_due(can_run_in_place)) {
    lend_in_turn({due.original, std::move(due.metadata)});
  }
  backlog_ = republisher_.waiting();
}

void session::give_back_unseen() {
  std::vector<settlement> back;
  for (const delivery& unseen : std::exchange(ready_, {})) {
    back.push_back({.receipt = unseen.receipt, .outcome = verdict::give_back});
  }
  settle(back);
  if (closing_) {
    give_back(history_.keys.take_all());
  }
}

/// Gives back all that still arrives, until the broker has every copy and every acknowledgement.
/// False if it has stopped storing copies.
bool session::finish_moves() {
  last_stored_ = steady::now();
  while (steady::now() < last_stored_ + client_.timeouts.close) {
    advance();
    give_back_unseen();
    if (republisher_.idle()) {
      link_->sync();
      advance();
      give_back_unseen();
    }
    if (republisher_.idle()) {
      return true;
    }
    link_->wait(steady::now() + backlog_tick);
  }
  return false;
}

void session::wait_for_news(steady::time_point deadline) {
  link_->wait(republisher_.idle() ? deadline : std::min(deadline, steady::now() + backlog_tick));
  advance();
}

/// While a suspect runs alone nothing new is taken, which its crash would only cost an attempt.
std::size_t session::room() const {
  if (wanted_ == 0 || closing_ || failure_ || quarantine_.occupied()) {
    return 0;
  }
  const bool extended = backlog_.stalled && backlog_.bytes <= most_held_bytes;
  return wanted_ + (extended ? std::min(backlog_.count, most_held_copies) : 0);
}

bool session::can_deliver() const {
  return !ready_.empty() && !quarantine_.occupied() && (urgent_moves_.empty() || backlog_.stalled);
}

std::string session::defect_of(const received_message& original) const {
  if (!original.why_incomplete.empty()) {
    return original.why_incomplete;
  }
  const endpoint& target = client_.target;
  const bool poison = original.metadata.poison();
  return detail::defect_of(poison, original.size, target.options.max_message_size)
      .append(poison ? target.traits.poison_hint : "");
}

}  // namespace millrace::detail
