// The public handles, thread_pool and permit, over the shared core.

#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>

#include <millrace/detail/refusal.hpp>
#include <millrace/thread_pool.hpp>

#include "pool/admission.hpp"
#include "pool/overflow.hpp"
#include "pool/pool_core.hpp"
#include "pool/waiting.hpp"

namespace millrace {
namespace {

using detail::pool_core;
using fast_path = detail::capacity::result;

[[noreturn, gnu::noinline]] void throw_forked(const pool_core& core) {
  throw std::logic_error("millrace: pool '" + core.options.name +
                         "' was created before a fork, and its threads are not in this process");
}

// Every use goes through here: in a forked child even the pool's lock may be held for ever.
pool_core& usable(const std::shared_ptr<pool_core>& core) {
  if (core->is_from_before_a_fork()) {
    throw_forked(*core);
  }
  return *core;
}

// These three keep the core alive, since the pool's destructor may be what ends a wait.

[[gnu::noinline]] void post_slowly(pool_core& core, detail::task_factory factory,
                                   task_options options) {
  detail::post_by_policy(*core.shared_from_this(), factory, options);
}

[[gnu::noinline]] admission post_within(pool_core& core, detail::task_factory factory,
                                        task_options options, interval limit,
                                        const std::stop_token& stop) {
  const auto alive = core.shared_from_this();
  const detail::call_scope scope(&core);
  detail::wait_result given = detail::wait_for_place(core, options.weight, limit, stop);
  if (given.place && detail::commit_reservation(core, std::move(given.place), factory, options)) {
    return admission::accepted;
  }
  core.counters.count_without_place(detail::outcome::refused);
  return given.verdict == admission::accepted ? admission::shut_down : given.verdict;
}

permit reserve_within(std::shared_ptr<pool_core> core, task_options options, interval limit,
                      const std::stop_token& stop) {
  const detail::call_scope scope(core.get());
  detail::wait_result given = detail::wait_for_place(usable(core), options.weight, limit, stop);
  given.handoff.reset();
  return detail::permit_access::make(std::move(core), {given.verdict, std::move(given.place)},
                                     options);
}

}  // namespace

thread_pool::thread_pool(pool_options options)
    : core_(std::make_shared<pool_core>(std::move(options))) {
  detail::pool_lock lock(*core_);
  core_->prestart(lock);
}

thread_pool::~thread_pool() {
  if (core_->is_from_before_a_fork()) {
    std::construct_at(&core_);  // Forgets the core: its tasks and threads are the parent's to end.
    return;
  }
  core_->shutdown();
  if (!core_->is_own_thread()) {
    core_->await_termination(interval::forever());
  }
}

[[gnu::flatten]] void thread_pool::offer(detail::task_factory factory, task_options options) {
  pool_core& core = usable(core_);
  if (detail::try_accept(core, factory, options) != fast_path::taken) [[unlikely]] {
    post_slowly(core, factory, options);
  }
}

[[gnu::flatten]] admission thread_pool::try_offer(detail::task_factory factory,
                                                  task_options options) {
  pool_core& core = usable(core_);
  const fast_path result = detail::try_accept(core, factory, options);
  if (result == fast_path::taken) [[likely]] {
    return admission::accepted;
  }
  if (result == fast_path::full) {
    core.counters.count_without_place(detail::outcome::refused);
    return admission::full;
  }
  const admission verdict = post_within(core, factory, options, interval{}, {});
  return verdict == admission::timed_out ? admission::full : verdict;
}

admission thread_pool::try_offer(detail::task_factory factory, task_options options, interval limit,
                                 const std::stop_token& stop) {
  pool_core& core = usable(core_);
  if (!stop.stop_requested() && detail::try_accept(core, factory, options) == fast_path::taken) {
    return admission::accepted;
  }
  return post_within(core, factory, options, limit, stop);
}

permit thread_pool::reserve(task_options options) {
  std::shared_ptr<pool_core> core = core_;
  std::optional<detail::grant> given = usable(core).places.try_reserve(options.weight);
  if (!given || !given->place) [[unlikely]] {
    given = detail::reserve_by_policy(*core, options.weight);
  }
  return detail::permit_access::make(std::move(core), std::move(*given), options);
}

permit thread_pool::try_reserve(task_options options) {
  detail::grant given = detail::reserve_now(usable(core_), options.weight);
  auto core = given.place ? core_ : nullptr;
  return detail::permit_access::make(std::move(core), std::move(given), options);
}

permit thread_pool::try_reserve(interval limit, task_options options) {
  return reserve_within(core_, options, limit, {});
}

permit thread_pool::try_reserve(const std::stop_token& stop, task_options options) {
  return reserve_within(core_, options, interval::forever(), stop);
}

void thread_pool::async_reserve(std::function<void(permit)> on_answer, const std::stop_token& stop,
                                task_options options) {
  detail::require_not_empty(on_answer);
  usable(core_);
  detail::async_reserve(core_, std::move(on_answer), stop, options);
}

void thread_pool::resize(const pool_limits& limits) {
  usable(core_).resize(limits);
}

pool_stats thread_pool::stats() const {
  return usable(core_).stats();
}

const std::string& thread_pool::name() const noexcept {
  return core_->options.name;
}

void thread_pool::wait_idle() {
  usable(core_).wait_idle();
}

void thread_pool::shutdown() {
  usable(core_).shutdown();
}

std::vector<task> thread_pool::shutdown_now() {
  return usable(core_).shutdown_now();
}

bool thread_pool::await_termination(interval limit) {
  return usable(core_).await_termination(limit);
}

permit& permit::operator=(permit&& other) noexcept {
  permit taken(std::move(other));
  std::swap(pool_, taken.pool_);
  std::swap(options_, taken.options_);
  status_ = taken.status_;
  return *this;
}

permit::~permit() {
  if (pool_ && !pool_->is_from_before_a_fork()) {
    const detail::reservation cancelled(pool_->places, options_.weight);
  }
}

void permit::commit(detail::task_factory factory) {
  if (!pool_) {
    throw std::logic_error("millrace: the permit holds no place");
  }
  const auto core = std::move(pool_);
  pool_core& pool = usable(core);
  if (!detail::commit_reservation(pool, {pool.places, options_.weight}, factory, options_)) {
    pool.counters.count_without_place(detail::outcome::refused);
    throw detail::refusal(pool.options.name, admission::shut_down);
  }
}

}  // namespace millrace
