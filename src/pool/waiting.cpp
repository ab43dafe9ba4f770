#include "pool/waiting.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "pool/admission.hpp"
#include "pool/scheduling.hpp"
#include "pool/spinner.hpp"

namespace millrace::detail {
namespace {

struct place_spinner : spinner {};

// Requires the pool's lock.
grant reserve_locked(pool_core& pool, std::size_t weight) noexcept {
  if (!pool.life.is_running()) {
    return {admission::shut_down};
  }
  if (pool.waiters.is_starving() && !pool.places.is_too_heavy(weight)) {
    return {admission::full};
  }
  return pool.places.reserve(weight);
}

// Null if the request has no key, or is to be refused whatever its key. Requires the pool's lock.
key_state* key_of(pool_core& pool, const task_options& options) {
  return options.key && pool.life.is_running() && !pool.places.is_too_heavy(options.weight)
             ? &pool.scheduled.keys.find_or_add(options.key)
             : nullptr;
}

// Both places or neither. `held` is a place in the pool that the caller has already, if any.
wait_result reserve_with_key(pool_core& pool, const task_options& options, reservation held = {}) {
  const pool_lock lock(pool);
  key_state* const key = key_of(pool, options);
  if (key == nullptr) {
    return {{pool.life.is_running() ? admission::too_heavy : admission::shut_down}};
  }
  if (pool.scheduled.keys.is_full(*key)) {
    return wait_result::full_key();
  }
  grant given =
      held ? grant{admission::accepted, std::move(held)} : reserve_locked(pool, options.weight);
  if (!given.place) {
    pool.scheduled.keys.forget_if_unused(*key);
    return {std::move(given)};
  }
  return wait_result::with_key(std::move(given), take_key_place(pool, *key));
}

// An empty reservation if it is time to park.
reservation spin_for_place(pool_core& pool, std::size_t weight, port::time_point deadline,
                           const std::stop_token& stop) {
  spinner& spin = port::local<place_spinner>();
  if (!spin.should_spin()) {
    return {};
  }
  const port::time_point start = port::now();
  reservation place;
  std::uint32_t tail = pool.queue.tail();
  const auto poll = [&] {
    std::optional<grant> given =
        stop.stop_requested() ? std::nullopt : pool.places.try_reserve(weight);
    if (given && !given->place) {
      return poll_progress(tail, pool.queue.tail());
    }
    if (given) {
      place = std::move(given->place);
    }
    return poll_result::done;
  };
  // No time was lost unless the workers ran out of tasks and went to sleep.
  const auto workers_are_awake = [&] { return !pool.queue.empty() || pool.idle.searchers() > 0; };
  // A full pool has work for a while. If each place were taken as it came, the workers' cache line
  // would cross between the CPUs for every task.
  const auto pace = std::chrono::nanoseconds(2) * std::min(pool.places.limit(), 1024U);
  spin.spin({.pace = pace, .deadline = deadline}, poll, workers_are_awake);
  pool.counters.count_spin(port::now() - start);
  return place;
}

// False if the request has its answer instead. Requires the pool's lock.
bool join_wait_queue(pool_core& pool, waiter& request, key_state* key, bool may_overtake) noexcept {
  if (key != nullptr) {
    if (pool.scheduled.keys.is_full(*key)) {
      wait_for_key_place(pool, *key, request);
      return true;
    }
    request.held_key = take_key_place(pool, *key).release();
  }
  pool.places.set_watched(true);  // First, so that a place which this look misses is offered again.
  if (grant given = may_overtake ? reserve_locked(pool, request.weight) : grant{admission::full};
      given.verdict != admission::full) {
    request.answer = std::move(given);
    return false;
  }
  pool.waiters.push(request);
  return true;
}

// A callback is answered here and now, since whoever stopped it may go on to wait for that.
void withdraw(pool_core& pool, waiter& leaving, admission verdict) noexcept {
  const auto alive = pool.shared_from_this();
  pool_lock lock(pool);
  stop_waiting_for_key(pool, leaving);
  const std::unique_ptr<callback> own = pool.waiters.refuse(lock, leaving, verdict).pop();
  pool.serve_waiters(lock);  // The next may be light enough to fit.
  lock.unlock();
  if (own) {
    own->run();
  }
}

struct withdraw_on_stop {
  pool_core* pool;
  waiter* request;
  void operator()() const noexcept { withdraw(*pool, *request, admission::cancelled); }
};

// NOLINTBEGIN(bugprone-unchecked-optional-access): a request that is not waiting has its answer.

// A request that is refused gives its key's place back here.
wait_result take_answer(pool_core& pool, waiter& request) noexcept {
  key_place key(request.held_key, {&pool});
  const bool is_accepted = static_cast<bool>(request.answer->place);
  return wait_result::with_key(std::move(*request.answer), is_accepted ? std::move(key) : nullptr);
}

wait_result park_for_place(pool_core& pool, const task_options& options, port::time_point deadline,
                           const std::stop_token& stop) {
  waiter request(options.weight);
  if (pool_lock lock(pool); !join_wait_queue(pool, request, key_of(pool, options), true)) {
    lock.unlock();
    return take_answer(pool, request);
  }
  {
    const port::stop_callback<withdraw_on_stop> on_stop(stop, withdraw_on_stop{&pool, &request});
    if (!request.thread.park_until(deadline)) {
      withdraw(pool, request, admission::timed_out);
    }
  }
  // A place given just before the time ran out, or the stop came, stands.
  wait_result given = take_answer(pool, request);
  given.handoff.reset(given.place ? &pool : nullptr);
  return given;
}

// A call of async_reserve. It owns itself, through its waiter, until it is answered.
class async_request final : public callback {
 public:
  async_request(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                const task_options& options)
      : pool_(std::move(pool)), on_answer_(std::move(on_answer)), options_(options) {}

  // Returns the request if it has its answer already.
  static std::unique_ptr<callback> send(std::unique_ptr<async_request> self,
                                        const std::stop_token& stop) {
    const std::shared_ptr<pool_core> pool = self->pool_;
    const call_scope scope(pool.get());
    waiter& request = self->request_;
    self->on_stop_.emplace(stop, withdraw_on_stop{pool.get(), &request});
    pool_lock lock(*pool);
    if (request.answer) {
      return self;
    }
    key_state* const key = key_of(*pool, self->options_);
    const bool is_behind = key != nullptr && key->unanswered > 0;
    if (!join_wait_queue(*pool, request, key, !is_behind)) {
      return self;
    }
    self->count_in(key);
    request.on_answer = std::move(self);
    if (is_behind) {
      pool->serve_waiters(lock);
    }
    return nullptr;
  }

  // Puts an answer that is known behind those that are due.
  static void defer(std::unique_ptr<async_request> self, wait_result given) noexcept {
    const std::shared_ptr<pool_core> pool = self->pool_;
    self->request_.held_key = given.key.release();
    self->request_.answer = grant{given.verdict, std::move(given.place)};
    pool_lock lock(*pool);
    self->count_in(self->request_.held_key);
    pool->schedule(lock, pool->answers, callback_queue(std::move(self)));
  }

  void run() noexcept override {
    on_stop_.reset();  // This waits for a withdrawal under way on another thread.
    pool_->runner.call(on_answer_,
                       permit_access::make(pool_, take_answer(*pool_, request_), options_));
    if (key_ != nullptr) {
      const pool_lock lock(*pool_);
      --key_->unanswered;
      pool_->scheduled.keys.forget_if_unused(*key_);
    }
  }

 private:
  // Later requests for the key go behind this one, so that their tasks are accepted in order.
  void count_in(key_state* key) noexcept {
    key_ = key;
    if (key != nullptr) {
      ++key->unanswered;
    }
  }

  const std::shared_ptr<pool_core> pool_;
  const std::function<void(permit)> on_answer_;
  const stored_options options_;
  waiter request_{options_.weight};
  key_state* key_ = nullptr;  // Set if it counts as unanswered there.
  std::optional<port::stop_callback<withdraw_on_stop>> on_stop_;
};

// NOLINTEND(bugprone-unchecked-optional-access)

bool has_unanswered(pool_core& pool, const task_options& options) {
  if (!options.key) {
    return false;
  }
  const pool_lock lock(pool);
  const key_state* const key = pool.scheduled.keys.find(options.key);
  return key != nullptr && key->unanswered > 0;
}

// A coroutine that reserves in a loop may never return from its callback by itself.
bool is_holding_up_answers(pool_core& pool) {
  if (!strand_runner::contains(&pool.answers)) {
    return false;
  }
  const pool_lock lock(pool);
  return pool.life.is_running() && !pool.answers.empty();
}

}  // namespace

void handoff_ender::operator()(pool_core* pool) const noexcept {
  pool_lock lock(*pool);
  pool->waiters.end_handoff();
  pool->serve_waiters(lock);
}

grant reserve_now(pool_core& pool, std::size_t weight) {
  if (std::optional<grant> given = pool.places.try_reserve(weight)) [[likely]] {
    return std::move(*given);
  }
  const pool_lock lock(pool);
  return reserve_locked(pool, weight);
}

wait_result reserve_now(pool_core& pool, const task_options& options) {
  return options.key ? reserve_with_key(pool, options)
                     : wait_result{reserve_now(pool, options.weight)};
}

bool commit(pool_core& pool, wait_result& given, task_factory factory,
            const task_options& options) {
  return is_scheduled(options)
             ? commit_scheduled(pool, {std::move(given.place), std::move(given.key)}, factory,
                                options)
             : commit_reservation(pool, std::move(given.place), factory,
                                  {options.weight, options.priority});
}

wait_result wait_for_place(pool_core& pool, const task_options& options, interval limit,
                           const std::stop_token& stop) {
  if (stop.stop_requested()) {
    return {{admission::cancelled}};
  }
  wait_result at_once = reserve_now(pool, options);
  const bool is_unlimited = limit == interval::forever();
  if (at_once.verdict != admission::full || (is_unlimited && pool.is_own_thread())) {
    return at_once;
  }
  if (limit == interval{}) {
    return {{admission::timed_out}};
  }
  const port::time_point deadline = is_unlimited ? port::never : limit.after(port::now());
  if (reservation place = at_once.key_is_full
                              ? reservation()
                              : spin_for_place(pool, options.weight, deadline, stop)) {
    if (!options.key) {
      return {{admission::accepted, std::move(place)}};
    }
    if (wait_result both = reserve_with_key(pool, options, std::move(place)); !both.key_is_full) {
      return both;
    }
  }
  return park_for_place(pool, options, deadline, stop);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the copy outlives a callback that ends it.
void async_reserve(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                   const std::stop_token& stop, const task_options& options) {
  wait_result at_once = stop.stop_requested()            ? wait_result{{admission::cancelled}}
                        : has_unanswered(*pool, options) ? wait_result{{admission::full}}
                                                         : reserve_now(*pool, options);
  const bool defers = at_once.place && is_holding_up_answers(*pool);
  if (at_once.verdict != admission::full && !defers) [[likely]] {
    pool->runner.call(on_answer, permit_access::make(pool, std::move(at_once), options));
    return;
  }
  auto request = std::make_unique<async_request>(pool, std::move(on_answer), options);
  if (defers) {
    async_request::defer(std::move(request), std::move(at_once));
  } else if (const auto answered = async_request::send(std::move(request), stop)) {
    answered->run();
  }
}

}  // namespace millrace::detail
