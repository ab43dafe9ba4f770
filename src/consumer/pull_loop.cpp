#include "consumer/pull_loop.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "consumer/settlement_batch.hpp"
#include "pool/feeding.hpp"

namespace millrace::detail::consuming {
namespace {

/// The longest time between rounds. It bounds how late the loop notices what gives no signal: a
/// push by another process, a retry that falls due, a pool that was resized or shut down.
constexpr std::chrono::milliseconds poll_interval{50};
constexpr std::chrono::milliseconds longest_gathering{2};

}  // namespace

pull_loop::pull_loop(thread_pool& pool, queue& source, const std::shared_ptr<inbox>& messages,
                     const handler_runner& runner, const consumer_options& options,
                     stats_sink publish)
    : pool_(pool),
      inbox_(*messages),
      runner_(runner),
      options_(options),
      publish_(std::move(publish)),
      retry_policy_(options),
      permits_(pool, [messages] { messages->wake(); }),
      dispatcher_(messages, runner),
      throttle_(pool),
      supply_(feedback_of(pool)),
      window_limit_(pool.stats()),
      window_(wanted_window()),
      subscription_(source.subscribe(window_, [messages] { messages->wake(); })) {}

template <class Step>
void pull_loop::guarded(Step step) {
  try {
    step();
  } catch (...) {
    inbox_.stop(std::current_exception());
  }
}

void pull_loop::run() {
  while (state_ == state::consuming || !dispatcher_.is_idle()) {
    wait_for_events();
    guarded([this] { follow_pool(); });
    guarded([this] { settle_and_fetch(); });
    guarded([this] { dispatcher_.start_suspect(*subscription_); });
    permits_.release_unused();
  }
  guarded([this] { subscription_->close(); });
}

// Nothing here may throw: run must not end while a handler is running.
void pull_loop::wait_for_events() {
  clock::time_point deadline = clock::now() + poll_interval;
  if (std::exchange(skip_wait_, false) || dispatcher_.has_finished()) {
    deadline = {};
  } else if (state_ == state::draining) {
    deadline = std::min(deadline, grace_ends_);
  } else if (state_ == state::consuming) {
    deadline = std::min(deadline, throttle_.next_look());
  }
  inbox::events events = inbox_.collect(deadline, gather_until_);
  const clock::time_point now = clock::now();

  dispatcher_.finish(std::move(events.finished));
  guarded([&] {
    if (throttle_.begin_round(events.load, now) || events.has_busy_answer) {
      dispatcher_.give_back_unstarted();
    }
  });
  guarded([this] { permits_.collect_answer(); });
  if (state_ == state::consuming && events.stopped_at) {
    guarded([&] { begin_draining(*events.stopped_at); });
  }
  if (state_ == state::draining && now >= grace_ends_) {
    state_ = state::interrupted;
    inbox_.interrupt();
  }
}

void pull_loop::begin_draining(clock::time_point stopped_at) {
  state_ = state::draining;
  grace_ends_ = options_.grace.after(stopped_at);
  dispatcher_.give_back_unstarted();
  permits_.cancel_request();
  subscription_->set_window(0);
}

void pull_loop::follow_pool() {
  const clock::time_point now = clock::now();
  // The limits seldom change, but the bytes in use do with every task.
  if (now < next_look_at_pool_ && !bytes_.has_budget()) {
    return;
  }
  next_look_at_pool_ = now + poll_interval;
  const pool_stats pool = pool_.stats();
  if (pool.state != pool_state::running) {
    inbox_.stop();
    if (was_shut_down_now(pool_)) {
      inbox_.interrupt();
    }
  } else if (pool.places == unbounded) {
    throw std::invalid_argument("millrace: a consumer's pool was resized to be unbounded");
  } else {
    pool_bytes_ = pool.bytes;
    bytes_.set_budget(pool.byte_budget);
    throttle_.set_threads(pool.max_threads);
    window_limit_.follow(pool, stats_.held);
    update_window();
  }
}

std::size_t pull_loop::wanted_window() {
  return std::min(window_limit_.value(), throttle_.window(stats_.held));
}

void pull_loop::update_window() {
  if (const std::size_t wanted = wanted_window(); state_ == state::consuming && window_ != wanted) {
    window_ = wanted;
    subscription_->set_window(window_);
  }
}

void pull_loop::settle_and_fetch() {
  message_list finished = dispatcher_.take_finished();
  stats_.held -= finished.size();
  throttle_.record_finished(finished, *subscription_);
  const settlement_batch verdicts(finished, retry_policy_, subscription_->can_defer());
  const std::span<const settlement> settled = verdicts.settlements();
  discard_unless_reported(finished);

  const std::size_t wanted = std::min(room(), fetch_limit_.value());
  const std::size_t bytes = free_bytes();
  const std::size_t reserved = bytes > 0 ? permits_.reserve(wanted, settled.size()) : 0;
  const clock::time_point began = clock::now();
  std::vector<delivery> batch = bytes_.has_budget()
                                    ? subscription_->exchange_within(settled, reserved, bytes)
                                    : subscription_->exchange(settled, reserved);
  const clock::time_point ended = clock::now();
  // Handlers that are much quicker than an exchange would otherwise split each batch in two.
  gather_until_ = batch.empty()
                      ? ended
                      : ended + std::min<clock::duration>((ended - began) / 4, longest_gathering);
  const std::size_t fetched = batch.size();
  if (fetched > reserved) {
    throw std::logic_error("millrace: a subscription returned more messages than it had room for");
  }
  fetch_limit_.record(reserved, fetched);
  stats_.held += fetched;
  verdicts.count_into(stats_);
  publish_(stats_);

  const supply_meter::exchange made{
      .began = began,
      .asked_for_some = reserved > 0,
      .was_filled = may_have_more(reserved, fetched),
      .has_spare = stats_.held > throttle_.most_running(),
      .last_turn = batch.empty() ? clock::time_point() : batch.back().start_at.value_or(began)};
  dispatch(hold(std::move(batch)));
  permits_.release_unused();  // Before on_failure, which may take any time.
  guarded([&] { supply_.record(made, *subscription_); });
  notify_and_discard(std::move(finished));
  update_window();
  plan_next_round(wanted, reserved, fetched);
  stop_if_done();
}

// A recall is of earlier loans, but a cancel may be of this batch. A shared limit is known only
// once an exchange has been made without it.
void pull_loop::dispatch(message_list batch) {
  operator_notice notice;
  guarded([&] { notice = subscription_->take_notice(); });
  const bool was_limited = throttle_.is_limited();
  throttle_.set_limited(notice.limited);
  const std::size_t earlier = stats_.held - batch.size();
  const std::size_t share = throttle_.share();
  if (notice.recall || (!was_limited && earlier > share)) {
    dispatcher_.give_back_unstarted();
  }
  dispatcher_.add(std::move(batch), share - std::min(share, earlier));
  for (const std::uint64_t receipt : notice.cancelled) {
    dispatcher_.cancel(receipt);
  }
  for (const std::uint64_t receipt : notice.revoked) {
    dispatcher_.revoke(receipt);
  }
  if (notice.start_by) {
    inbox_.allow_starts_until(*notice.start_by);
  }
  dispatcher_.start_pending(permits_, bytes_);
}

// This makes room in the budget for the fetch that goes with their settlement.
void pull_loop::discard_unless_reported(message_list& finished) {
  for (auto each = finished.begin(); each != finished.end();) {
    if (is_reported(each->result)) {
      ++each;
    } else {
      bytes_.remove(*each);
      each = finished.erase(each);
    }
  }
}

// How many more messages it may hold. A finished task frees its place before its message is
// settled, so free places alone would allow too many.
std::size_t pull_loop::room() const {
  if (state_ != state::consuming || !dispatcher_.accepts_more() || bytes_.is_full()) {
    return 0;
  }
  return std::min(window_ - std::min(window_, stats_.held), throttle_.room(stats_.held));
}

std::size_t pull_loop::free_bytes() const {
  if (!bytes_.has_budget()) {
    return unbounded;
  }
  const std::size_t used = std::max(bytes_.total(), pool_bytes_ - permits_.unused_weight());
  return bytes_.budget() - std::min(bytes_.budget(), used);
}

message_list pull_loop::hold(std::vector<delivery> batch) {
  message_list messages;
  for (delivery& each : batch) {
    held_message& held = messages.emplace_back();
    held.content = std::move(each.content);
    held.result.receipt = each.receipt;
    held.runs_alone = each.suspect && retry_policy_.is_last_attempt(held.content);
    held.deferrals = each.deferrals;
    held.start_at = each.start_at;
    held.start_within = each.start_within;
    if (runner_.takes_token()) {
      held.stop = std::stop_source();
    }
    if (!each.defect.empty()) {
      held.result.outcome = verdict::dead_letter;
      held.result.reason = std::move(each.defect);
    }
    bytes_.add(held);
    throttle_.record_taken(held);
    window_limit_.record(held.bytes, stats_.held);
  }
  return messages;
}

// Under a budget, a short batch does not show that the queue is empty.
bool pull_loop::may_have_more(std::size_t reserved, std::size_t fetched) const {
  return fetched == reserved || (fetched > 0 && bytes_.has_budget());
}

void pull_loop::plan_next_round(std::size_t wanted, std::size_t reserved, std::size_t fetched) {
  if (const auto weight = dispatcher_.weight_to_request(bytes_)) {
    permits_.request(*weight);
  } else if (fetched == reserved && reserved < wanted) {
    // The pool is full of other work. One free byte is enough to allow a fetch.
    permits_.request(bytes_.has_budget() ? 1 : 0);
  } else {
    permits_.cancel_request();
    skip_wait_ = may_have_more(reserved, fetched) && room() > 0;
  }
}

void pull_loop::notify_and_discard(message_list failures) {
  for (; !failures.empty(); failures.pop_front()) {
    const held_message& each = failures.front();
    bytes_.remove(each);
    if (options_.on_failure) {
      options_.on_failure(each.content, each.result);
    }
  }
}

void pull_loop::stop_if_done() {
  if (state_ != state::consuming) {
    return;
  }
  if (permits_.saw_shutdown() ||
      (options_.until_empty && stats_.held == 0 && subscription_->drained())) {
    inbox_.stop();
  }
}

}  // namespace millrace::detail::consuming
