#include "consumer/inbox.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace millrace::detail::consuming {

void inbox::add(message_list batch) {
  const std::scoped_lock lock(mutex_);
  if (stopped_at_) {
    give_back(batch, finished_);
  } else {
    waiting_.splice(waiting_.end(), batch);
  }
}

message_list inbox::start_one(std::size_t weight) {
  message_list started;
  const std::scoped_lock lock(mutex_);
  const auto oldest = std::ranges::find(waiting_, weight, &held_message::weight);
  if (oldest != waiting_.end()) {
    started.splice(started.end(), waiting_, oldest);
    ++running_;
  }
  return started;
}

void inbox::finish(message_list started) {
  std::unique_lock lock(mutex_);
  running_ -= started.size();
  finished_.splice(finished_.end(), started);
  const bool notify = worth_collecting();
  lock.unlock();
  if (notify) {
    changed_.notify_one();
  }
}

void inbox::give_back_one(std::size_t weight) {
  const std::scoped_lock lock(mutex_);
  const auto newest =
      std::ranges::find(waiting_.rbegin(), waiting_.rend(), weight, &held_message::weight);
  if (newest != waiting_.rend()) {
    newest->result.outcome = verdict::give_back;
    finished_.splice(finished_.end(), waiting_, std::prev(newest.base()));
    changed_.notify_one();
  }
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

inbox::events inbox::collect(clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return worth_collecting(); });
  woken_ = false;
  return {std::exchange(finished_, {}), stopped_at_};
}

std::size_t inbox::running() const {
  const std::scoped_lock lock(mutex_);
  return running_;
}

std::exception_ptr inbox::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

// An exchange costs much the same for one settlement as for hundreds. So finished messages gather
// while more are waiting than have finished: the pool has that much to do during the exchange.
bool inbox::worth_collecting() const {
  return woken_ || (!finished_.empty() && finished_.size() >= waiting_.size());
}

}  // namespace millrace::detail::consuming
