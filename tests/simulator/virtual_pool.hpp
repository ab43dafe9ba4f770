#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <vector>

#include "adaptive/controller.hpp"
#include "adaptive/history.hpp"
#include "adaptive/sampler.hpp"
#include "adaptive/verdict.hpp"
#include "simulator/service.hpp"

namespace millrace::test {

/// The accounts of a pool on a virtual clock, with the real controller and the real diagnosis.
class virtual_pool {
 public:
  /// It adapts within `limits`, if there are any.
  virtual_pool(std::size_t threads, std::optional<adaptive::size_range> limits)
      : now_{.stats = {.queue_capacity = 64, .byte_budget = unbounded}} {
    resize(threads);
    sampler_ = adaptive::sampler(now_);
    if (limits) {
      controller_.emplace(*limits, threads);
    }
  }

  [[nodiscard]] std::size_t threads() const { return now_.stats.max_threads; }
  [[nodiscard]] std::size_t home() const { return controller_ ? controller_->home() : threads(); }
  [[nodiscard]] bool has_free_thread() const { return now_.stats.running < threads(); }

  void resize(std::size_t threads) {
    now_.stats.max_threads = now_.stats.threads = threads;
    now_.stats.places = threads + now_.stats.queue_capacity;
  }

  void set_queued(std::size_t tasks) { now_.stats.queued = tasks; }
  void start() { ++now_.stats.running; }

  /// True for a failure that the controller answers for.
  bool finish(double time, double length, service::outcome how) {
    bool is_excused = false;
    if (how == service::outcome::success) {
      now_.outcomes.success_times.add(detail::time_sums::of(length, 1));
      if (first_times_.size() < threads()) {
        first_times_.push_back(length);
      }
    } else {
      ++now_.stats.failed;
      now_.outcomes.failures += 1;
      now_.outcomes.failure_time += length;
      now_.outcomes.busy_answers += how == service::outcome::busy ? 1 : 0;
      look(time);
      is_excused = controller_ && controller_->may_have_failed(length, now_.stats.running <= 1);
    }
    time_summary& times = now_.stats.run_time;
    times.min = now_.stats.completed++ == 0 ? exact(length) : std::min(times.min, exact(length));
    times.total += exact(length);
    --now_.stats.running;
    return is_excused;
  }

  void look(double time) {
    now_.stats.uptime = exact(time);
    if (controller_) {
      controller_->advance(sampler_.take(now_), time);
      resize(controller_->threads());
    }
  }

  /// For a pool that is to be diagnosed, every 50 ms.
  void monitor() {
    if (!history_) {
      history_.emplace(now_, std::chrono::nanoseconds::max(), [] { return std::nullopt; });
    }
    history_->add(now_);
  }

  [[nodiscard]] diagnosis diagnose() const {
    return adaptive::diagnose(
        {.spells = history_ ? history_->spells() : std::vector<adaptive::spell>(),
         .latest = now_.stats,
         .cpus = 2,
         .first_times = first_times_,
         .search = controller_ ? std::optional(controller_->finding()) : std::nullopt});
  }

 private:
  static std::chrono::nanoseconds exact(double seconds) {
    return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  }

  adaptive::reading now_;
  adaptive::sampler sampler_{now_};
  std::optional<adaptive::controller> controller_;
  std::optional<adaptive::history> history_;
  std::vector<double> first_times_;
};

}  // namespace millrace::test
