// The public handles, thread_pool and permit, over the shared core.

#include <memory>
#include <stdexcept>
#include <utility>

#include <millrace/detail/refusal.hpp>
#include <millrace/thread_pool.hpp>

#include "pool/admission.hpp"
#include "pool/async_request.hpp"
#include "pool/offering.hpp"
#include "pool/overflow.hpp"
#include "pool/pool_core.hpp"
#include "pool/scheduling.hpp"
#include "pool/scope_exit.hpp"
#include "pool/turns.hpp"
#include "pool/waiting.hpp"

namespace millrace {
namespace {

using detail::pool_core;
using fast_path = detail::capacity::result;

// These keep the core alive, since the pool's destructor may be what ends a wait.

[[gnu::noinline]] void post_slowly(pool_core& core, detail::task_factory factory,
                                   const task_options& options) {
  detail::post_by_policy(*core.shared_from_this(), factory, options, {});
}

[[gnu::noinline]] void post_slowly(pool_core& core, detail::task_factory factory,
                                   detail::plain_options options) {
  post_slowly(core, factory, task_options{options.weight, options.priority});
}

[[gnu::noinline]] admission try_post_slowly(pool_core& core, detail::task_factory factory,
                                            detail::plain_options options) {
  return detail::without_limit(
      detail::try_offer(core, factory, {options.weight, options.priority}, interval{}, {}));
}

permit reserve_within(std::shared_ptr<pool_core> core, const task_options& options, interval limit,
                      const std::stop_token& stop) {
  const detail::call_scope scope(core.get());
  detail::wait_result given = detail::wait_for_place(usable(core), options, limit, stop);
  given.handoff.reset();
  return detail::permit_access::make(std::move(core), std::move(given), options);
}

[[gnu::noinline]] permit reserve_slowly(std::shared_ptr<pool_core> core,
                                        const task_options& options) {
  detail::wait_result given = detail::reserve_by_policy(*core, options);
  return detail::permit_access::make(std::move(core), std::move(given), options);
}

[[gnu::noinline]] bool commit_permit_to_scheduler(pool_core& core, detail::task_factory factory,
                                                  detail::plain_options options,
                                                  detail::key_state* key, interval delay) {
  return detail::commit_scheduled(core, {{core.places, options.weight}, {key, {&core}}}, factory,
                                  {options.weight, options.priority, {}, delay});
}

}  // namespace

thread_pool::thread_pool(pool_options options)
    : core_(std::make_shared<pool_core>(std::move(options))) {
  detail::scope_exit on_failure([this] {  // The timer thread may have started.
    core_->shutdown();
    core_->await_termination(interval::forever());
  });
  detail::pool_lock lock(*core_);
  core_->start(lock);
  on_failure.dismiss();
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

[[gnu::flatten]] void thread_pool::offer_plain(detail::task_factory factory,
                                               detail::plain_options options) {
  pool_core& core = usable(core_);
  if (detail::try_accept(core, factory, options) != fast_path::taken) [[unlikely]] {
    post_slowly(core, factory, options);
  }
}

[[gnu::flatten]] void thread_pool::offer_scheduled(detail::task_factory factory,
                                                   const task_options& options) {
  pool_core& core = usable(core_);
  if (!detail::try_accept_scheduled(core, factory, options)) [[unlikely]] {
    post_slowly(core, factory, options);
  }
}

[[gnu::flatten]] admission thread_pool::try_offer_plain(detail::task_factory factory,
                                                        detail::plain_options options) {
  pool_core& core = usable(core_);
  const fast_path result = detail::try_accept(core, factory, options);
  if (result == fast_path::taken) [[likely]] {
    return admission::accepted;
  }
  if (result == fast_path::full) {
    core.counters.count_without_place(detail::outcome::refused);
    return admission::full;
  }
  return try_post_slowly(core, factory, options);
}

admission thread_pool::try_offer_scheduled(detail::task_factory factory,
                                           const task_options& options) {
  return detail::without_limit(try_offer(factory, options, interval{}, {}));
}

admission thread_pool::try_offer(detail::task_factory factory, const task_options& options,
                                 interval limit, const std::stop_token& stop) {
  return detail::try_offer(usable(core_), factory, options, limit, stop);
}

[[gnu::flatten]] permit thread_pool::reserve(const task_options& options) {
  pool_core& core = usable(core_);
  if (!options.key) [[likely]] {
    if (auto given = core.places.try_reserve(options.weight); given && given->place) [[likely]] {
      return detail::permit_access::make(core_, std::move(*given), options);
    }
  }
  return reserve_slowly(core_, options);
}

permit thread_pool::try_reserve(const task_options& options) {
  if (options.key) [[unlikely]] {
    return detail::permit_access::make(core_, detail::reserve_now(usable(core_), options), options);
  }
  detail::grant given = detail::reserve_now(usable(core_), options.weight);
  auto core = given.place ? core_ : nullptr;
  return detail::permit_access::make(std::move(core), std::move(given), options);
}

permit thread_pool::try_reserve(interval limit, const task_options& options) {
  return reserve_within(core_, options, limit, {});
}

permit thread_pool::try_reserve(const std::stop_token& stop, const task_options& options) {
  return reserve_within(core_, options, interval::forever(), stop);
}

void thread_pool::async_reserve(std::function<void(permit)> on_answer, const std::stop_token& stop,
                                const task_options& options) {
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

void detail::pool_access::await_start(thread_pool& pool) {
  if (!await_rate(usable(pool.core_), pool_state::draining)) {
    throw refusal(pool.name(), admission::shut_down);
  }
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
    const detail::task_places cancelled{{pool_->places, options_.queueing.weight},
                                        {options_.key, {pool_.get()}}};
  }
}

void permit::commit(detail::task_factory factory) {
  if (!pool_) {
    throw std::logic_error("millrace: the permit holds no place");
  }
  const auto core = std::move(pool_);
  pool_core& pool = usable(core);
  const bool is_accepted =
      options_.key == nullptr && options_.delay == interval{}
          ? detail::commit_reservation(pool, {pool.places, options_.queueing.weight}, factory,
                                       options_.queueing)
          : commit_permit_to_scheduler(pool, factory, options_.queueing, options_.key,
                                       options_.delay);
  if (!is_accepted) {
    pool.counters.count_without_place(detail::outcome::refused);
    throw detail::refusal(pool.options.name, admission::shut_down);
  }
}

}  // namespace millrace
