#include "adaptive/controller.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace::adaptive {
namespace {

constexpr double batches_at_home = 128;  // Older ones fade, so that a slow drift is followed too.

// Without enough work, throughput is the producer's and says nothing about the size.
bool had_enough_work(const period& load) {
  return std::max(load.occupied_time, load.run_time) >= 0.7 * load.thread_time ||
         (load.share_of(shortage::none) >= 0.7 && !load.is_held());
}

bool was_idle(const period& load) {
  return load.length >= controller::pace / 2 && load.occupied_time == 0 && load.finished == 0 &&
         load.share_of(shortage::none) == 0;
}

}  // namespace

controller::controller(size_range limits, std::size_t first)
    : limits_(limits), home_(first), threads_(first), plan_(limits), findings_(limits.most) {
  batches_.change_size(first, first);
}

void controller::advance(const period& seen, double wall_time) {
  period latest = stuck_.leave_out_of(seen);
  // If some answers are busy at any size, each is only a failure like any other.
  latest.outcomes.busy_answers *= busy_answers_.usual_share() < 0.025 ? 1 : 0;
  if (!shedding_) {
    busy_answers_.learn({seen.successes(), std::min(seen.outcomes.busy_answers, 1.0)});
  }
  since_change_ += latest.length;
  if (excursion_ && !was_idle(latest)) {
    excursion_->length += latest.length;
    excursion_->successes += latest.successes();
  }
  if (!task_time_) {
    latency_.open_with(tally::of_batch(latest));
  } else if (!is_recovering()) {
    noise_.learn_tail(latest.outcomes.success_times, *task_time_);
  }
  if (shedding_) {
    continue_shedding(*shedding_, latest);
  } else if (trial_) {
    continue_trial(latest);
  } else {
    stay_home(latest);
  }
  if (task_time_) {
    stuck_.add(seen, threads_, batches_.silence(), round());
  }
  const std::optional<joint_trials::turn> turn = joint_.pass(wall_time, round());
  if (turn && latest.occupied_time >= 0.7 * latest.thread_time) {
    take_turn(*turn);
  }
}

void controller::take_turn(joint_trials::turn turn) {
  if (!is_recovering() && (!trial_ || turn == joint_trials::turn::down)) {
    begin_trial_if_due(turn);
  }
}

bool controller::may_have_failed(double length, bool ran_alone) const {
  const bool is_unproven =
      trial_ || shedding_ || (at_home_.batches < 8 && since_change_ < 16 * round());
  return (is_unproven && !ran_alone) || length > since_change_ || overloads_.is_failing_service();
}

void controller::stay_home(const period& latest) {
  const outcome_counts outcomes = fresh_outcomes(latest);
  const bool was_told_to = outcomes.failures > 0 && latest.outcomes.busy_answers > 0;
  if (was_told_to || failures_.sees_jump(outcomes, static_cast<double>(home_))) {
    return begin_shedding();
  }
  const std::optional<period> batch = batches_.add(latest, task_time_);
  if (batches_.is_settling() || (excursion_ && !end_excursion(*excursion_, batch))) {
    return;
  }
  if (has_stalled() && can_cut_a_stall() && latest.occupied_time >= 0.7 * latest.thread_time) {
    cut_to(0);
  } else if (batch && !is_stale(*batch) && had_enough_work(*batch)) {
    measure_home(*batch);
  } else if (batch) {
    last_batch_ = {};
    latency_.forget_recent();
  }
}

// After harm, tasks may be stuck until they time out, and the trial is to blame until then.
bool controller::end_excursion(const excursion& past, const std::optional<period>& batch) {
  // If new tasks are slow as well, the service has changed.
  const bool is_over = batch && !is_stale(*batch) &&
                       (batch->successes() >= 0.85 * batch->length * at_home_.rate() ||
                        batch->mean_run_time() > 1.3 * round());
  if (!past.most_waste && !is_over && since_change_ < 64 * round()) {
    return false;
  }
  const double lost = past.length - (past.successes / at_home_.rate());
  plan_.charge(std::min(lost, past.length * past.most_waste.value_or(1)) / round());
  excursion_.reset();
  return true;
}

void controller::measure_home(const period& load) {
  const tally batch = tally::of_batch(load);
  was_cut_ = false;
  held_ = (held_ + (load.is_held() ? 1 : 0)) / 2;
  noise_.learn_scatter(std::exchange(last_batch_, batch), batch);
  at_home_.add(batch);
  at_home_.fade_to(batches_at_home);
  if (at_home_.has_times()) {
    task_time_ = at_home_.times.mean();
  }
  plan_.pass(batch.length / round());

  if (const std::optional<latency_watch::change> change = latency_.add(batch, at_home_, noise_)) {
    return answer(*change);
  }
  usual_noise_ = batch.cost() < 1.3 * at_home_.cost() ? noise_ : usual_noise_;
  begin_trial_if_due();
}

void controller::answer(const latency_watch::change& change) {
  using enum latency_watch::change::kind;
  joint_.suspect();
  switch (change.what) {
    case slower_in_tail:
      noise_.trust_typical_time_less();
      usual_noise_ = noise_;
      [[fallthrough]];
    case slower:
      return cut_to(static_cast<double>(home_) / change.excess);
    case quicker:
      findings_.forget();
      plan_.harm.set_wait(0);
      noise_ = usual_noise_;
      return start_afresh_at(home_);
    case longer:
      plan_.undo_cut();
      return begin_trial_if_due();
  }
}

void controller::begin_trial_if_due(std::optional<joint_trials::turn> turn) {
  if (at_home_.batches < 2) {
    return;
  }
  const bool has_successes = at_home_.successes >= 1;
  const double dispersion = noise_.least_dispersion(at_home_);
  if (home_ == limits_.least && latency_.unexplained()) {
    latency_.accept(at_home_);
    plan_.undo_cut();
  }
  const std::optional<trial> due = plan_.next({.home = home_,
                                               .dispersion = dispersion,
                                               .unexplained = latency_.unexplained(),
                                               .may_grow = held_ < 0.25 && has_successes,
                                               .is_shared = joint_.is_shared(),
                                               .turn = turn});
  if (!due) {
    return;
  }
  if (!has_successes) {
    // There is no slope to follow, but the failures may be those of a service that is swamped.
    return at_home_.batches >= 32 ? begin_shedding() : void();
  }
  const double error = std::sqrt(dispersion / at_home_.successes);
  if (turn || error <= 0.3 * std::abs(due->distance()) || at_home_.batches >= 24 ||
      due->proof == trial::burden::none) {
    trial_ = due;
    excursion_.emplace();
    go_to(due->to);
  }
}

void controller::continue_trial(const period& latest) {
  trial& present = *trial_;  // NOLINT(bugprone-unchecked-optional-access): advance has checked.
  present.outcomes.add({latest.successes(), latest.outcomes.failures});
  const double half_the_growth = 1 - std::exp(-std::abs(present.distance()) / 2);
  // A visit upwards is ended on less evidence than it takes to shrink the pool.
  const bool fails_more =
      latest.outcomes.busy_answers > 0 ||
      failures_.surprise(present.outcomes, half_the_growth) >= (present.is_up() ? 4.5 : 8);
  if (fails_more && present.is_up()) {
    return end_trial(present, trial::result::failed);
  }
  const std::optional<period> load = batches_.add(latest, task_time_);
  const auto fewer = static_cast<double>(std::min(present.from, present.to));
  const bool ran_out_of_work =
      was_idle(latest) || (load && !had_enough_work(*load) && !load->is_held() &&
                           load->occupied_time < 0.6 * fewer * load->length);
  if (fails_more || ran_out_of_work) {
    trial_.reset();
    excursion_.reset();
    return fails_more ? begin_shedding() : go_to(home_);
  }
  if (has_stalled()) {
    const bool is_telling = present.is_up() || can_cut_a_stall();
    return end_trial(present, is_telling ? trial::result::collapsed : trial::result::worse);
  }
  if (!load) {
    return;
  }
  const tally batch = tally::of_batch(*load);
  noise_.learn_scatter(std::exchange(last_batch_, batch), batch);
  present.seen.add(batch);
  if (const std::optional<trial::result> result = present.judge(at_home_, noise_)) {
    held_ = *result == trial::result::better && load->is_held() ? 1 : held_;
    end_trial(present, *result);
  }
}

void controller::end_trial(trial ended, trial::result result) {
  trial_.reset();
  if (result == trial::result::collapsed && !ended.is_up()) {
    // Fewer threads can't be why, so the service has changed.
    const double share_left = ended.seen.batches > 0 ? ended.seen.rate() / at_home_.rate() : 0;
    return cut_to(static_cast<double>(home_) * share_left);
  }
  plan_.conclude(ended, result);
  findings_.record(ended, result, at_home_);
  if (result == trial::result::better) {
    latency_.move(at_home_, ended.seen, noise_);
    if (ended.why == trial::purpose::joint && ended.wanted_yield > 0.15) {
      joint_.confirm();
    } else if (ended.is_up() && ended.yield.value < 0.85 && ended.yield.value > 0.4) {
      joint_.suspect();
    }
  } else if (latency_.unexplained()) {
    latency_.accept(at_home_);
    plan_.undo_cut();
  }
  if (result == trial::result::failed) {
    overloads_.record_failures_at(ended.to);
    // In case it was chance, which would otherwise go on surprising.
    failures_.learn({ended.outcomes.successes, std::min(ended.outcomes.failures, 1.0)});
  } else {
    overloads_.record_none_at(ended.to);
    failures_.learn(ended.outcomes);
  }
  if (result != trial::result::better) {
    const double waste = 1 - std::exp(ended.yield.value * ended.distance());
    if (excursion_ && result == trial::result::worse) {
      excursion_->most_waste = std::max(waste, 0.0) + 0.05;
    }
    return go_to(home_);
  }
  home_ = ended.to;
  at_home_ = ended.seen;
  excursion_.reset();
  since_change_ = 0;
  has_shrunk_ = false;
  begin_trial_if_due();
}

void controller::begin_shedding() {
  excursion_.reset();
  was_cut_ = true;
  go_to(shedding_.emplace(threads_, limits_.least).threads());
}

void controller::continue_shedding(shedding& present, const period& latest) {
  static_cast<void>(batches_.add(latest, task_time_));
  const std::optional<shedding::result> result = present.add(latest, failures_, task_time_);
  if (!result) {
    return present.threads() < threads_ ? go_to(present.threads()) : void();
  }
  const outcome_counts& afterwards = present.afterwards();
  if (*result == shedding::result::did_not_help) {
    failures_.start_from(afterwards);
    busy_answers_.learn({afterwards.successes, present.busy_answers()});
  } else {
    failures_.learn(afterwards);
    overloads_.record_failures_at(home_);
  }
  plan_.record_cut(home_, present.threads());
  // With no successes, a trial could not show the way back.
  start_afresh_at(afterwards.successes > 0 ? present.threads() : home_);
  if (*result != shedding::result::helped) {
    plan_.undo_cut();
  }
  shedding_.reset();
}

void controller::cut_to(double size) {
  const auto to = std::clamp(static_cast<std::size_t>(std::round(size)), limits_.least, home_);
  plan_.record_cut(home_, to);
  noise_ = usual_noise_;
  was_cut_ = true;
  start_afresh_at(to);
}

void controller::start_afresh_at(std::size_t size) {
  home_ = size;
  at_home_ = {};
  excursion_.reset();
  latency_.start_afresh();
  plan_.start_afresh();
  if (size != threads_) {
    go_to(size);
  }
}

void controller::go_to(std::size_t size) {
  has_shrunk_ = size < threads_;
  since_change_ = 0;
  // New threads begin with quick tasks, and take a while to collect their share of the slow ones.
  const double lag = has_shrunk_ ? 0 : task_time_.value_or(0) * std::min(noise_.tail(), 4.0);
  batches_.change_size(std::exchange(threads_, size), size, 2 * lag);
  last_batch_ = {};
  latency_.forget_recent();
}

// A task that a larger size held up says nothing of this one.
bool controller::is_stale(const period& batch) const {
  const detail::time_sums& times = batch.outcomes.success_times;
  return has_shrunk_ && times.squares > times.total * since_change_;
}

// None, if a larger size may have caused the failures among them.
outcome_counts controller::fresh_outcomes(const period& latest) const {
  const double failures = latest.outcomes.failures;
  const bool began_before = latest.outcomes.failure_time > failures * since_change_;
  const bool are_stale = has_shrunk_ && (began_before || batches_.is_settling());
  return are_stale ? outcome_counts() : outcome_counts{latest.successes(), failures};
}

// From harm, whose slow tasks are no part of the workload.
bool controller::is_recovering() const {
  return was_cut_ || (excursion_ && !trial_ && !excursion_->most_waste);
}

// Whether so many successes are missing that chance can't be why.
bool controller::has_stalled() const {
  if (at_home_.batches < 2 || !task_time_) {
    return false;
  }
  const double silence = batches_.silence();
  return silence >= std::max(4 * round(), 0.1) &&
         silence * at_home_.rate() >= 12 * noise_.count_dispersion();
}

// A couple of threads may well be held by long tasks, and a cut would spare the service little.
bool controller::can_cut_a_stall() const {
  return threads_ > limits_.least + 2;
}

double controller::round() const {
  return std::max(task_time_.value_or(1), batcher::shortest);
}

}  // namespace millrace::adaptive
