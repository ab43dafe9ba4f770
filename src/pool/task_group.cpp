#include <exception>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <millrace/task_group.hpp>

#include "pool/group_state.hpp"
#include "pool/offering.hpp"
#include "pool/scope_exit.hpp"

namespace millrace {
namespace {

using detail::group_member;

// Calls `offer` with the pool, a factory for `work` as a member of the group, and the group's
// token. It keeps both alive, since running the task may be the cue to destroy the handle.
// NOLINTBEGIN(performance-unnecessary-value-param)
template <class Offer>
admission offer_member(std::shared_ptr<detail::pool_core> alive,
                       std::shared_ptr<detail::group_state> group, detail::task_factory work,
                       group_member::traits kind, interval delay, Offer offer) {
  detail::pool_core& pool = usable(alive);
  const std::stop_token stop = group->stop_token();
  if (group->is_cancelled()) {
    pool.counters.count_without_place(detail::outcome::cancelled);
    return admission::cancelled;
  }
  group_member::pointer member;
  const auto build = [&](task& empty) {
    member.reset(new group_member(work.build(), group, stop, kind));
    detail::task_access::attach_state(empty, member.get());
    return member.get();
  };
  // An overflow handler may keep the task, and then throw.
  detail::scope_exit on_throw([&] {
    if (member && !member->is_ready()) {
      group->add(std::move(member), delay);
    }
  });
  const admission verdict = offer(pool, detail::task_factory(build), stop);
  on_throw.dismiss();
  if (member) {
    group->add(std::move(member), delay);
  }
  return verdict;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace

task_group::task_group(thread_pool& pool)
    : pool_(detail::pool_access::core_of(pool)), group_(std::make_shared<detail::group_state>()) {}

task_group::~task_group() {
  if (pool_->is_from_before_a_fork()) {
    std::construct_at(&group_);  // Forgets the tasks, which are the parent's.
    return;
  }
  if (group_member::is_running_in(*group_)) {
    return;
  }
  if (std::uncaught_exceptions() > exceptions_at_birth_) {
    group_->cancel();
  }
  try {
    group_->wait_for(interval::forever());
  } catch (const std::logic_error&) {  // They can't run here, and must not outlive the group.
    pool_->runner.report_error(std::current_exception());
    group_->cancel();
    group_->wait_for(interval::forever());
  }
  if (const std::exception_ptr error = group_->take_failure().thrown) {
    pool_->runner.report_error(error);
  }
}

void task_group::offer(detail::task_factory work, bool takes_token, const task_options& options) {
  offer_member(
      pool_, group_, work, {.takes_token = takes_token}, options.delay,
      [&](detail::pool_core& pool, detail::task_factory member, const std::stop_token& stop) {
        detail::offer(pool, member, options, stop);
        return admission::accepted;
      });
}

admission task_group::try_offer(detail::task_factory work, bool takes_token,
                                const task_options& options, std::optional<interval> limit) {
  const admission verdict = offer_member(
      pool_, group_, work, {.takes_token = takes_token}, options.delay,
      [&](detail::pool_core& pool, detail::task_factory member, const std::stop_token& stop) {
        return detail::try_offer(pool, member, options, limit.value_or(interval{}), stop);
      });
  return limit ? verdict : detail::without_limit(verdict);
}

void task_group::wait() {
  std::ignore = wait_for(interval::forever());
}

bool task_group::wait_for(interval limit) {
  usable(pool_);
  if (group_member::is_running_in(*group_)) {
    throw std::logic_error("millrace: a task of a group would wait for itself for ever");
  }
  if (!group_->wait_for(limit)) {
    return false;
  }
  group_->end_cancellation();
  const detail::group_state::failure first = group_->take_failure();
  if (first.thrown) {
    std::rethrow_exception(first.thrown);
  }
  if (first.unrun) {
    throw discarded(*first.unrun);
  }
  return true;
}

void task_group::cancel() {
  usable(pool_);
  group_->cancel();
}

}  // namespace millrace
