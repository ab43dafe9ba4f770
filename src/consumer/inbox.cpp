#include "consumer/inbox.hpp"

#include <algorithm>
#include <iterator>
#include <stop_token>
#include <utility>

namespace millrace::detail::consuming {
namespace {

/// Gives the task with this ticket to the first message that it fits, and returns that one.
/// A task fits any message of its weight, unless either has a turn to keep.
template <class Iterator>
Iterator claim_first(const Iterator& begin, const Iterator& end, std::uint64_t ticket) noexcept {
  const Iterator own = std::ranges::find(begin, end, ticket,
                                         [](const held_message& each) { return each.task.ticket; });
  if (own == end || own->start_at) {
    return own;
  }
  const Iterator first = std::ranges::find_if(begin, own, [&](const held_message& each) {
    return each.weight == own->weight && !each.start_at;
  });
  std::swap(first->task, own->task);
  return first;
}

}  // namespace

void inbox::add(message_list batch) {
  const std::scoped_lock lock(mutex_);
  if (stopped_at_ || has_busy_answer_) {
    give_back(batch, finished_);
    return;
  }
  for (held_message& each : batch) {
    each.task.ticket = each.result.receipt;
    if (each.start_at) {
      each.start_round = guard_of(each).round();
    }
  }
  waiting_.splice(waiting_.end(), batch);
}

std::optional<message_list::iterator> inbox::start(std::uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  const auto found = claim_first(waiting_.begin(), waiting_.end(), ticket);
  if (found == waiting_.end()) {
    return std::nullopt;
  }
  held_message& next = *found;
  if (!may_start(next)) {
    give_back(waiting_, found, finished_);
    changed_.notify_one();
    return std::nullopt;
  }
  next.has_started = true;
  running_.splice(running_.end(), waiting_, found);
  return found;
}

void inbox::free_thread(held_message& started) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(started.has_freed_thread, true)) {
    return;
  }
  ++awaited_;
  if (waiting_.empty()) {  // The thread has nothing to go on with.
    woken_ = true;
    changed_.notify_one();
  }
}

void inbox::finish(message_list::iterator started) {
  std::unique_lock lock(mutex_);
  awaited_ -= started->has_freed_thread ? 1U : 0U;
  finished_.splice(finished_.end(), running_, started);
  if (started->busy_for != interval{}) {
    has_busy_answer_ = true;
    give_back(waiting_, finished_);
  }
  const bool notify = worth_collecting();
  lock.unlock();
  if (notify) {
    changed_.notify_one();
  }
}

void inbox::allow_starts_until(clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  start_by_ = deadline;
}

void inbox::give_back_one(std::uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  const auto newest = claim_first(waiting_.rbegin(), waiting_.rend(), ticket);
  if (newest != waiting_.rend()) {
    give_back(waiting_, std::prev(newest.base()), finished_);
    changed_.notify_one();
  }
}

void inbox::give_back_waiting() {
  const std::scoped_lock lock(mutex_);
  woken_ = woken_ || !waiting_.empty();
  give_back(waiting_, finished_);
}

held_message* inbox::withdraw(std::uint64_t receipt) {
  const std::scoped_lock lock(mutex_);
  woken_ = give_back(waiting_, receipt, finished_) || woken_;
  for (message_list* const stage : {&running_, &finished_}) {
    if (const auto found = find_loan(*stage, receipt); found != stage->end()) {
      return &*found;
    }
  }
  return nullptr;
}

void inbox::wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_one();
}

void inbox::stop(std::exception_ptr cause) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) {
    failure_ = std::move(cause);
  }
  if (stopped_at_) {
    return;
  }
  stopped_at_ = clock::now();
  give_back(waiting_, finished_);
  woken_ = true;
  changed_.notify_one();
}

// A token's callbacks are the user's, so each is fired without the lock. Messages may finish
// meanwhile, but none starts, so going round the list once reaches all that are left.
void inbox::interrupt() {
  stop();
  std::unique_lock lock(mutex_);
  for (std::size_t left = running_.size(); left > 0 && !running_.empty(); --left) {
    std::stop_source next = running_.front().stop;
    move_first(running_, running_);
    lock.unlock();
    next.request_stop();
    lock.lock();
  }
}

inbox::events inbox::collect(clock::time_point deadline, clock::time_point gather_until) {
  std::unique_lock lock(mutex_);
  if (gather_until = std::min(gather_until, deadline); gather_until > clock::now()) {
    is_gathering_ = true;
    changed_.wait_until(lock, gather_until, [this] { return worth_collecting(); });
    is_gathering_ = false;
  }
  changed_.wait_until(lock, deadline, [this] { return worth_collecting(); });
  woken_ = false;
  return {std::exchange(finished_, {}),
          stopped_at_,
          std::exchange(has_busy_answer_, false),
          {.unstarted = waiting_.size(), .awaited = awaited_}};
}

std::size_t inbox::running() const {
  const std::scoped_lock lock(mutex_);
  return running_.size();
}

std::exception_ptr inbox::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

bool inbox::may_start(const held_message& next) {
  if (start_by_ && clock::now() >= *start_by_) {
    return false;
  }
  return !next.start_at ||
         guard_of(next).admits(*next.start_at, next.start_round, clock::now(), next.start_within);
}

start_guard& inbox::guard_of(const held_message& timed) {
  return timed.runs_alone ? suspects_guard_ : guard_;
}

// An exchange costs much the same for one settlement as for hundreds. So finished messages gather
// while more are waiting than have finished: the pool has that much to do during the exchange.
bool inbox::worth_collecting() const {
  if (is_gathering_ && !(waiting_.empty() && running_.empty())) {
    return woken_;
  }
  return woken_ || (!finished_.empty() && finished_.size() >= waiting_.size());
}

}  // namespace millrace::detail::consuming
