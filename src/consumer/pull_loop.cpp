#include "consumer/pull_loop.hpp"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

namespace millrace::detail::consuming {
namespace {

/// The longest time between rounds. It bounds how late the loop notices what gives no signal: a
/// push by another process, a retry that falls due, a pool that was resized or shut down.
constexpr std::chrono::milliseconds poll_interval{50};

void count_verdicts(std::span<const settlement> settled, consumer_stats& stats) {
  for (const settlement& each : settled) {
    switch (each.outcome) {
      case verdict::acknowledge:
        ++stats.done;
        break;
      case verdict::retry:
        ++stats.retried;
        break;
      case verdict::dead_letter:
        ++stats.dead;
        break;
      case verdict::give_back:
        ++stats.given_back;
        break;
    }
  }
}

}  // namespace

pull_loop::pull_loop(thread_pool& pool, queue& source, const std::shared_ptr<inbox>& messages,
                     handler_runner& runner, const consumer_options& options, stats_sink publish)
    : pool_(pool),
      inbox_(*messages),
      runner_(runner),
      options_(options),
      publish_(std::move(publish)),
      retry_policy_(options),
      permits_(pool, [messages] { messages->wake(); }),
      dispatcher_(messages, runner),
      window_limit_(pool.stats()),
      window_(window_limit_.value()),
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
  }
  inbox::events events = inbox_.collect(deadline);

  dispatcher_.finish(std::move(events.finished));
  guarded([this] { permits_.collect_answer(); });
  if (state_ == state::consuming && events.stopped_at) {
    guarded([&] { begin_draining(*events.stopped_at); });
  }
  if (state_ == state::draining && clock::now() >= grace_ends_) {
    state_ = state::interrupted;
    runner_.interrupt();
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
    if (pool.state == pool_state::stopping) {
      runner_.interrupt();
    }
  } else if (pool.places == unbounded) {
    throw std::invalid_argument("millrace: a consumer's pool was resized to be unbounded");
  } else {
    pool_bytes_ = pool.bytes;
    bytes_.set_budget(pool.byte_budget);
    window_limit_.follow(pool, stats_.held);
    update_window();
  }
}

void pull_loop::update_window() {
  if (state_ == state::consuming && window_ != window_limit_.value()) {
    window_ = window_limit_.value();
    subscription_->set_window(window_);
  }
}

void pull_loop::settle_and_fetch() {
  message_list finished = dispatcher_.take_finished();
  stats_.held -= finished.size();
  const std::vector<settlement> settled = apply_retry_policy(finished);
  discard_unless_failed(finished);

  const std::size_t wanted = std::min(room(), fetch_limit_.value());
  const std::size_t bytes = free_bytes();
  const std::size_t reserved = bytes > 0 ? permits_.reserve(wanted, settled.size()) : 0;
  std::vector<delivery> batch = bytes_.has_budget()
                                    ? subscription_->exchange_within(settled, reserved, bytes)
                                    : subscription_->exchange(settled, reserved);
  const std::size_t fetched = batch.size();
  if (fetched > reserved) {
    throw std::logic_error("millrace: a subscription returned more messages than it had room for");
  }
  fetch_limit_.record(reserved, fetched);
  stats_.held += fetched;
  count_verdicts(settled, stats_);
  publish_(stats_);

  dispatcher_.add(hold(std::move(batch)));
  dispatcher_.start_pending(permits_, bytes_);
  permits_.release_unused();  // Before on_failure, which may take any time.
  notify_and_discard(std::move(finished));
  update_window();
  plan_next_round(wanted, reserved, fetched);
  stop_if_done();
}

std::vector<settlement> pull_loop::apply_retry_policy(message_list& finished) const {
  std::vector<settlement> settled;
  settled.reserve(finished.size());
  for (held_message& each : finished) {
    retry_policy_.apply(each);
    settled.push_back(each.result);
  }
  return settled;
}

// This makes room in the budget for the fetch that goes with their settlement.
void pull_loop::discard_unless_failed(message_list& finished) {
  for (auto each = finished.begin(); each != finished.end();) {
    if (is_failure(each->result.outcome)) {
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
  return window_ - std::min(window_, stats_.held);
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
    if (!each.defect.empty()) {
      held.result.outcome = verdict::dead_letter;
      held.result.reason = std::move(each.defect);
    }
    bytes_.add(held);
    window_limit_.record(held.bytes, stats_.held);
  }
  return messages;
}

void pull_loop::plan_next_round(std::size_t wanted, std::size_t reserved, std::size_t fetched) {
  // Under a budget, a short batch does not show that the queue is empty.
  const bool queue_may_have_more = fetched == reserved || (fetched > 0 && bytes_.has_budget());
  if (const auto weight = dispatcher_.weight_to_request(bytes_)) {
    permits_.request(*weight);
  } else if (fetched == reserved && reserved < wanted) {
    // The pool is full of other work. One free byte is enough to allow a fetch.
    permits_.request(bytes_.has_budget() ? 1 : 0);
  } else {
    permits_.cancel_request();
    skip_wait_ = queue_may_have_more && room() > 0;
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
