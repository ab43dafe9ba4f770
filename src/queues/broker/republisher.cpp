#include "queues/broker/republisher.hpp"

#include <algorithm>
#include <utility>

#include "queues/broker/errors.hpp"

namespace millrace::detail {
namespace {

constexpr std::size_t copies_in_batch = 256;

/// A delay queue keeps offering what is due until the main queue has room.
constexpr std::chrono::seconds wait_for_room{1};

}  // namespace

republisher::republisher(const broker_client& client, std::function<void()> wake)
    : client_(client),
      wake_(std::move(wake)),
      writer_(client, abandon_.get_token()),
      thread_([this](std::stop_token stop) { run(stop); }) {}

republisher::~republisher() {
  thread_.request_stop();
  // An idle connection is left to say goodbye.
  if (const std::scoped_lock lock(mutex_); !sending_.empty()) {
    abandon_.request_stop();
  }
}

void republisher::submit(message_copy copy) {
  const std::scoped_lock lock(mutex_);
  const std::size_t size = copy.size();
  queued_.push_back({std::move(copy), steady::now()});
  bytes_ += size;
  ++outstanding_;
  submitted_.notify_one();
}

std::vector<republisher::result> republisher::take_results() {
  if (idle()) {
    return {};
  }
  const std::scoped_lock lock(mutex_);
  outstanding_ -= results_.size();
  return std::exchange(results_, {});
}

republisher::backlog republisher::waiting() {
  if (idle() && !stall_logged_) {
    return {};
  }
  std::unique_lock lock(mutex_);
  const backlog now{
      .count = queued_.size() + sending_.size(), .bytes = bytes_, .stalled = stalled()};
  if (std::exchange(stall_logged_, now.stalled) != now.stalled) {
    const std::string cause = last_fault_.empty() ? "its memory or disk may be full" : last_fault_;
    lock.unlock();
    client_.target.options.log(
        client_.target.name() +
        (now.stalled
             ? " is not storing retries or dead letters, so this worker holds them: " + cause
             : " is storing retries and dead letters again"));
  }
  return now;
}

std::vector<message_copy> republisher::withdraw_due(bool (*wanted)(const message_copy&)) {
  const auto now = steady::now();
  std::vector<message_copy> withdrawn;
  const std::scoped_lock lock(mutex_);
  for (auto each = queued_.begin(); each != queued_.end();) {
    if (each->copy.delay.after(each->submitted) <= now && wanted(each->copy)) {
      bytes_ -= withdrawn.emplace_back(std::move(each->copy)).size();
      each = queued_.erase(each);
    } else {
      ++each;
    }
  }
  outstanding_ -= withdrawn.size();
  return withdrawn;
}

std::vector<message_ptr> republisher::originals() {
  std::vector<message_ptr> all;
  const std::scoped_lock lock(mutex_);
  const auto add = [&](const auto& each) { all.push_back(each.copy.original); };
  std::ranges::for_each(queued_, add);
  std::ranges::for_each(sending_, add);
  std::ranges::for_each(results_, add);
  return all;
}

/// Requires mutex_.
bool republisher::stalled() const {
  const auto overdue = [limit = steady::now() - client_.timeouts.stall](const auto& entries) {
    return !entries.empty() && entries.front().submitted <= limit;
  };
  return overdue(sending_) || overdue(queued_);
}

// The rest runs on the republisher's thread.

void republisher::run(const std::stop_token& stop) {
  unsigned failures = 0;
  std::unique_lock lock(mutex_);
  while (submitted_.wait(lock, stop, [&] { return !queued_.empty(); }) && !stop.stop_requested()) {
    const std::vector<message_copy> batch = take_batch();
    lock.unlock();
    failures = store(batch) ? 0 : failures + 1;
    wake_();
    lock.lock();
    queued_.merge(sending_,
                  [](const entry& a, const entry& b) { return a.submitted < b.submitted; });
    if (failures > 0) {
      submitted_.wait_for(lock, stop, client_.timeouts.reconnect.after(failures).length(),
                          [] { return false; });
    }
  }
}

/// A batch is for one queue, and the queues take turns, so that one that takes nothing does not
/// hold up the others. Requires mutex_.
std::vector<message_copy> republisher::take_batch() {
  const auto other = std::ranges::find_if(
      queued_, [&](const entry& each) { return each.copy.to != last_destination_; });
  if (other != queued_.end()) {
    last_destination_ = other->copy.to;
  }
  // What is on its way can't be withdrawn, so little is sent to a broker that may never answer.
  const std::size_t most = stalled() ? 1 : copies_in_batch;
  std::vector<message_copy> batch;
  for (auto each = queued_.begin(); each != queued_.end() && batch.size() < most;) {
    if (const auto candidate = each++; candidate->copy.to == last_destination_) {
      batch.push_back(candidate->copy);
      sending_.splice(sending_.end(), queued_, candidate);
    }
  }
  return batch;
}

bool republisher::store(std::span<const message_copy> batch) try {
  const std::vector<copy_outcome> outcomes = writer_.store_some(batch);
  const std::scoped_lock lock(mutex_);
  last_fault_.clear();
  std::list<entry> refused;
  for (const copy_outcome outcome : outcomes) {
    message_copy& copy = sending_.front().copy;
    if (outcome != copy_outcome::refused) {
      copy.to = outcome == copy_outcome::set_aside ? queue_role::dead : copy.to;
      finish_first(nullptr);
      continue;
    }
    if (copy.to == queue_role::main) {
      copy.to = queue_role::delayed;
      copy.delay = wait_for_room;
    } else {
      last_fault_ = client_.target.not_stored(copy.to).what();
    }
    refused.splice(refused.end(), sending_, sending_.begin());
  }
  sending_.splice(sending_.begin(), refused);
  return last_fault_.empty();
} catch (const connection_lost& loss) {
  const std::scoped_lock lock(mutex_);
  last_fault_ = loss.what();
  return false;
} catch (...) {
  const std::scoped_lock lock(mutex_);
  finish_first(std::current_exception());
  return true;
}

/// Requires mutex_.
void republisher::finish_first(const std::exception_ptr& error) {
  bytes_ -= sending_.front().copy.size();
  results_.push_back({std::move(sending_.front().copy), error});
  sending_.pop_front();
}

}  // namespace millrace::detail
