#include <stdexcept>
#include <tuple>
#include <utility>

#include <millrace/detail/refusal.hpp>
#include <millrace/periodic.hpp>

#include "pool/offering.hpp"
#include "pool/overflow.hpp"
#include "pool/periodic_state.hpp"
#include "pool/posted_state.hpp"
#include "pool/scheduling.hpp"
#include "pool/task_scope.hpp"

namespace millrace {
namespace detail {
namespace {

// Returns the task's reference to its state.
future_state* build_run(pool_core& pool, periodic_state& series) {
  task call([callable = series.callable](const std::stop_token& stop) { callable->run(stop); });
  auto* const run = new posted_state(std::move(call), pool.runner, {.takes_token = true});
  series.last_run.reset(run);
  return run;
}

bool is_inside_run(const periodic_state& series) noexcept {
  const task_scope* held = task_scope::innermost();
  while (held != nullptr &&
         (held->record() == nullptr || held->record()->series.get() != &series)) {
    held = held->outer();
  }
  return held != nullptr;
}

// The first time after `now` that is a whole number of periods from `last`.
port::time_point next_tick(port::time_point last, interval period, port::time_point now) noexcept {
  const auto missed = now > last ? (now - last) / period.length() : 0;
  return period.after(last + (missed * period.length()));
}

}  // namespace

bool schedule_next_run(pool_core& pool, const scheduled_task& ended) {
  periodic_state& series = *ended.series;
  if (!series.callable || !pool.life.is_running()) {
    return false;
  }
  pool.scheduled.reserve();
  auto next = std::make_unique<scheduled_task>();
  next->series = ended.series;
  next->key = ended.key;
  next->due = next_tick(ended.due, series.period, port::now());
  next->held.work.reset(build_run(pool, series));
  return add_to_scheduler(pool, *next.release(), series.options);
}

}  // namespace detail

periodic::periodic(std::shared_ptr<detail::pool_core> pool, interval period,
                   const detail::repeating_factory& make_callable, task_options options) {
  if (period == interval{}) {
    throw std::invalid_argument("millrace: period must be more than zero");
  }
  options.delay = options.delay != interval{} ? options.delay : period;
  auto series = std::make_shared<detail::periodic_state>(
      detail::periodic_state{nullptr, period, {options.weight, options.priority}});
  const auto build_first_run = [&](task& empty) {
    series->callable = make_callable();
    detail::task_access::attach_state(empty, detail::build_run(*pool, *series));
    return series->last_run.get();
  };
  detail::wait_result given = reserve_by_policy(usable(pool), options);
  if (!commit_scheduled(*pool, {std::move(given.place), std::move(given.key)},
                        detail::task_factory(build_first_run), options, series)) {
    pool->counters.count_without_place(detail::outcome::refused);
    throw detail::refusal(pool->options.name, admission::shut_down);
  }
  pool_ = std::move(pool);
  series_ = std::move(series);
}

periodic& periodic::operator=(periodic&& other) noexcept {
  periodic taken(std::move(other));
  std::swap(pool_, taken.pool_);
  std::swap(series_, taken.series_);
  return *this;
}

periodic::~periodic() {
  if (!pool_ || pool_->is_from_before_a_fork()) {
    return;
  }
  cancel();
  if (!detail::is_inside_run(*series_)) {
    series_->last_run->wait_for(interval::forever());
  }
}

void periodic::cancel() {
  if (!pool_) {
    return;
  }
  std::shared_ptr<detail::repeating_callable> callable;  // Destroyed after the lock.
  {
    const detail::pool_lock lock(usable(pool_));
    callable = std::move(series_->callable);
  }
  series_->last_run->cancel();  // No other run follows it now.
}

}  // namespace millrace
