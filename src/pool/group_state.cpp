#include "pool/group_state.hpp"

#include <new>
#include <utility>

#include "pool/scope_exit.hpp"
#include "pool/thread_scope.hpp"

namespace millrace::detail {
namespace {

using member_scope = thread_scope<group_member>;

}  // namespace

group_member::group_member(task work, std::shared_ptr<group_state> group,
                           std::stop_token group_stop, traits kind)
    : future_state(kind),
      work_(std::move(work)),
      group_(std::move(group)),
      group_stop_(std::move(group_stop)) {}

bool group_member::is_running_in(const group_state& group) noexcept {
  return member_scope::contains(&group);
}

// A cancel can't reach a task that is not in the list yet, such as one that its submitter runs.
void group_member::invoke(const std::stop_token& stop) {
  if (!group_->is_cancelled() && !group_stop_.stop_requested()) {
    const member_scope scope(group_.get());
    const port::stop_callback forward(group_stop_, [this] { request_stop(); });
    work_(stop);
  }
}

void group_member::destroy_callable() noexcept {
  const std::shared_ptr<group_state> group = std::move(group_);
  const member_scope scope(group.get());
  work_ = {};
}

void group_member::on_error(const std::exception_ptr& error) noexcept {
  const std::scoped_lock lock(group_->mutex_);
  if (!group_->first_.thrown) {
    group_->first_.thrown = error;
  }
}

group_state::~group_state() {
  while (group_member* const first = members_.first()) {
    members_.erase(*first);
    const group_member::pointer released(first);
  }
}

std::stop_token group_state::stop_token() {
  const std::scoped_lock lock(mutex_);
  return stop_.get_token();
}

template <class Use>
auto group_state::use_unlocked(lock_type& lock, group_member& member, Use use) {
  ++member.users_;
  lock.unlock();
  const scope_exit done([&] {
    lock.lock();
    --member.users_;
  });
  return use();
}

void group_state::add(group_member::pointer added, interval delay) noexcept {
  lock_type lock(mutex_);
  if (members_.size() >= sweep_at_) {
    for (group_member* next = members_.first(); next != nullptr;) {
      forget_if_ended(*std::exchange(next, next->next()));
    }
    sweep_at_ = (2 * members_.size()) + least_to_sweep;
  }
  group_member& member = *added.release();
  members_.push_back(member);
  unstarted_ = unstarted_ != nullptr ? unstarted_ : &member;
  if (delay != interval{}) {
    try {
      delayed_.reserve(delayed_.size() + 1);
      delayed_.push(member, delay.after(port::now()));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is only awaited sooner.
    }
  }
  if (is_cancelled() || member.group_stop_.stop_requested()) {
    use_unlocked(lock, member, [&] { return member.cancel(); });
  }
}

bool group_state::wait_for(interval limit) {
  const port::time_point deadline = limit.after(port::now());
  lock_type lock(mutex_);
  while (group_member* const next = next_to_await()) {
    const interval left = deadline == port::never ? limit : interval(deadline - port::now());
    if (!use_unlocked(lock, *next, [&] { return next->wait_for(left); })) {
      return false;
    }
  }
  return true;
}

// The one that can start soonest, if any has not, since a worker runs what it waits for.
group_member* group_state::next_to_await() noexcept {
  group_member* oldest = members_.first();
  while (oldest != nullptr) {
    group_member* const next = oldest->next();
    if (!forget_if_ended(*oldest)) {
      break;
    }
    oldest = next;
  }
  while (unstarted_ != nullptr && (unstarted_->is_claimed() || unstarted_->has_timer())) {
    unstarted_ = unstarted_->next();
  }
  while (!delayed_.empty() && delayed_.first().is_claimed()) {
    delayed_.erase(delayed_.first());
  }
  if (unstarted_ != nullptr) {
    return unstarted_;
  }
  return delayed_.empty() ? oldest : &delayed_.first();
}

// True if it has ended. While another thread uses it, it is left for a later call.
bool group_state::forget_if_ended(group_member& member) noexcept {
  if (!member.is_ready()) {
    return false;
  }
  if (!std::exchange(member.is_counted_, true) && !first_.unrun &&
      member.why_discarded() != discard_reason::cancelled) {
    first_.unrun = member.why_discarded();
  }
  if (member.users_ == 0) {
    unstarted_ = unstarted_ == &member ? member.next() : unstarted_;
    members_.erase(member);
    delayed_.erase(member);
    const group_member::pointer released(&member);
  }
  return true;
}

// Last first, and the token after that, so that a worker which is freed finds nothing to start.
void group_state::cancel() noexcept {
  lock_type lock(mutex_);
  is_cancelled_.store(true);
  std::stop_source stop = stop_;
  for (group_member* each = members_.last(); each != nullptr; each = each->previous()) {
    if (!each->is_claimed()) {
      use_unlocked(lock, *each, [each] { return each->cancel(); });
    }
  }
  lock.unlock();
  stop.request_stop();
}

void group_state::end_cancellation() {
  const std::scoped_lock lock(mutex_);
  if (is_cancelled()) {
    stop_ = std::stop_source();
    is_cancelled_.store(false);
  }
}

group_state::failure group_state::take_failure() noexcept {
  const std::scoped_lock lock(mutex_);
  return std::exchange(first_, {});
}

}  // namespace millrace::detail
