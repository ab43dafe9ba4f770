#include "consumer/pull_loop.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "queues/backoff.hpp"

namespace millrace::detail {
namespace {

/// The longest wait between rounds. It bounds how late the loop notices what gives no signal: a
/// push by another process, a retry that falls due, a pool that was resized or shut down.
constexpr std::chrono::milliseconds tick{50};

/// A task reports a moment before the pool frees its place. Waiting that moment out lets one
/// exchange both settle a message and replace it.
constexpr std::chrono::milliseconds place_handover{1};

}  // namespace

pull_loop::pull_loop(thread_pool& pool, queue& source, std::shared_ptr<desk> at,
                     const consumer_options& options,
                     std::function<void(const consumer_stats&)> publish)
    : pool_(pool),
      options_(options),
      desk_(std::move(at)),
      publish_(std::move(publish)),
      window_(pool.stats().places),
      subscription_(source.subscribe(window_, [at = desk_] { at->wake(); })) {}

pull_loop::~pull_loop() {
  // A place left on the desk would stay taken for as long as the consumer lives.
  leave_line_.request_stop();
  while (in_line_) {
    in_line_ = !desk_->collect(clock::now() + tick).place;
  }
}

template <class Step>
void pull_loop::guarded(Step step) {
  try {
    step();
  } catch (...) {
    desk_->stop(std::current_exception());
  }
}

void pull_loop::run() {
  while (!stopping_ || on_desk_ > 0 || !reports_.empty()) {
    take_news();
    guarded([this] { follow_pool(); });
    guarded([this] { trade(); });
    guarded([this] { run_suspect_alone(); });
    places_.clear();
  }
  guarded([this] { subscription_->close(); });
}

// Nothing here may throw: run must not end while a handler is running.
void pull_loop::take_news() {
  const bool wait = !std::exchange(hurry_, false) && reports_.empty();
  desk::news news =
      desk_->collect(wait ? std::min(clock::now() + tick, grace_ends_) : clock::time_point{});

  on_desk_ -= news.reports.size();
  isolating_ = isolating_ && on_desk_ > 0;
  reports_.splice(reports_.end(), news.reports);
  if (news.place) {
    in_line_ = false;
    if (*news.place) {
      guarded([&] { places_.push_back(std::move(*news.place)); });
    }
  }
  if (news.stopped_at && !stopping_) {
    guarded([&] { begin_stopping(*news.stopped_at); });
  }
  if (clock::now() >= grace_ends_) {
    grace_ends_ = clock::time_point::max();
    desk_->interrupt();
  }
}

void pull_loop::begin_stopping(clock::time_point asked_at) {
  stopping_ = true;
  grace_ends_ = options_.grace.after(asked_at);
  for (const suspect& each : std::exchange(suspects_, {})) {
    reports_.push_back({{.receipt = each.loan.receipt, .outcome = verdict::give_back}});
  }
  subscription_->set_window(0);
}

void pull_loop::follow_pool() {
  const clock::time_point now = clock::now();
  if (now < next_look_at_pool_) {
    return;
  }
  next_look_at_pool_ = now + tick;
  const pool_stats pool = pool_.stats();
  if (pool.state == pool_state::stopping) {
    desk_->interrupt();
  } else if (pool.state != pool_state::running) {
    desk_->stop();
  } else if (pool.places == unbounded) {
    throw std::invalid_argument("millrace: a consumer's pool was resized to be unbounded");
  } else if (pool.places != window_ && !stopping_) {
    window_ = pool.places;
    subscription_->set_window(window_);
  }
}

// A finished task frees its place before its message is settled, so free places alone would let
// the consumer hold too many.
std::size_t pull_loop::room() const {
  if (stopping_ || isolating_ || !suspects_.empty()) {
    return 0;
  }
  return window_ - std::min(window_, on_desk_);
}

void pull_loop::trade() {
  std::list<report> reports = std::exchange(reports_, {});
  stats_.held -= reports.size();
  const std::vector<settlement> settled = judge(reports);

  // Facing a queue that was empty, take few places from the pool's other users.
  const std::size_t wanted = backlog_ ? room() : std::min(room(), settled.size() + 1);
  reserve(wanted, settled.size());
  const std::size_t reserved = places_.size();

  std::vector<delivery> batch = subscription_->exchange(settled, reserved);
  if (batch.size() > reserved) {
    throw std::logic_error("millrace: a subscription returned more messages than it had room for");
  }
  const bool filled = batch.size() == reserved;
  if (reserved > 0) {
    backlog_ = filled;
  }
  stats_.held += batch.size();
  count(settled);
  dispatch(std::move(batch));

  if (filled && reserved < wanted) {
    join_line();
  } else {
    hurry_ = filled && room() > 0;
  }
  for (const report& each : reports) {
    if (options_.on_failure && is_failure(each.terms.outcome)) {
      options_.on_failure(each.content, each.terms);
    }
  }
  if (options_.until_empty && !stopping_ && stats_.held == 0 && subscription_->drained()) {
    desk_->stop();
  }
}

void pull_loop::reserve(std::size_t wanted, std::size_t just_freed) {
  while (places_.size() < wanted) {
    permit place =
        places_.size() < just_freed ? pool_.try_reserve(place_handover) : pool_.try_reserve();
    if (!place) {
      if (place.status() == admission::shut_down) {
        desk_->stop();
      }
      return;
    }
    places_.push_back(std::move(place));
  }
  places_.resize(wanted);
}

// The pool is full of other work. In its line the consumer gets its turn among the submitters.
void pull_loop::join_line() {
  if (!in_line_) {
    pool_.async_reserve([at = desk_](permit place) { at->leave_place(std::move(place)); },
                        leave_line_.get_token());
    in_line_ = true;
  }
}

std::vector<settlement> pull_loop::judge(std::list<report>& reports) {
  std::vector<settlement> settled;
  settled.reserve(reports.size());
  for (auto& [terms, content] : reports) {
    if (terms.outcome == verdict::retry && content.attempt >= options_.max_attempts) {
      terms.outcome = verdict::dead_letter;
    } else if (terms.outcome == verdict::retry) {
      terms.delay = backoff{options_.backoff, options_.max_backoff}.after(content.attempt);
    }
    settled.push_back(terms);
  }
  return settled;
}

void pull_loop::count(const std::vector<settlement>& settled) {
  for (const settlement& each : settled) {
    switch (each.outcome) {
      case verdict::acknowledge:
        ++stats_.done;
        break;
      case verdict::retry:
        ++stats_.retried;
        break;
      case verdict::dead_letter:
        ++stats_.dead;
        break;
      case verdict::give_back:
        ++stats_.given_back;
        break;
    }
  }
  publish_(stats_);
}

void pull_loop::dispatch(std::vector<delivery> batch) {
  std::vector<delivery> ordinary;
  ordinary.reserve(batch.size());
  for (delivery& each : batch) {
    if (!each.defect.empty()) {
      reports_.push_back({{.receipt = each.receipt,
                           .outcome = verdict::dead_letter,
                           .reason = std::move(each.defect)},
                          std::move(each.content)});
    } else if (each.suspect && each.content.attempt >= options_.max_attempts) {
      suspects_.push_back({std::move(each), std::move(places_.back())});
      places_.pop_back();
    } else {
      ordinary.push_back(std::move(each));
    }
  }
  start(std::move(ordinary));
}

// If the process dies now, the queue knows which message was running, and blames no other.
void pull_loop::run_suspect_alone() {
  if (suspects_.empty() || on_desk_ > 0 || !reports_.empty()) {
    return;
  }
  const bool isolated = subscription_->isolate(suspects_.front().loan.receipt);
  suspect next = std::move(suspects_.front());
  suspects_.pop_front();
  if (!isolated) {
    reports_.push_back({{.receipt = next.loan.receipt, .outcome = verdict::give_back}});
    return;
  }
  isolating_ = true;
  places_.push_back(std::move(next.place));
  std::vector<delivery> alone;
  alone.push_back(std::move(next.loan));
  start(std::move(alone));
}

void pull_loop::start(std::vector<delivery> batch) {
  const std::size_t turns = batch.size();
  desk_->offer(std::move(batch));
  on_desk_ += turns;
  try {
    for (std::size_t i = 0; i < turns; ++i) {
      std::move(places_.back()).post(turn(desk_));
      places_.pop_back();
    }
  } catch (const rejected&) {
    desk_->stop();  // The pool has shut down. This gives back the deliveries that got no turn.
  }
}

}  // namespace millrace::detail
