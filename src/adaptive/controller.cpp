#include "adaptive/controller.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

namespace millrace::adaptive {
namespace {

// Sizes are compared by yield: the relative change in throughput over that in threads. It is 1
// where tasks run side by side, and 0 or less where they only wait for each other.
constexpr double yield_to_grow = 0.35;
constexpr double yield_to_keep = 0.2;

constexpr double small_step = 1.2;
constexpr double wide_step = 1.5;
constexpr double leap = 2;
constexpr double leap_down = 1 / std::numbers::sqrt2;

constexpr double shortest_batch = 0.045;  // Seconds.
constexpr double full_rest = 24;          // Batches.

tally operator+(const tally& a, const tally& b) {
  return {a.tasks + b.tasks, a.seconds + b.seconds, a.batches + b.batches};
}

// The logarithm of the ratio of throughputs.
double gain(const tally& from, const tally& to) {
  return std::log((to.tasks / to.seconds) / (from.tasks / from.seconds));
}

// The standard error of a throughput, relative to it.
double error(const controller& state, const tally& of) {
  return std::sqrt(state.dispersion / of.tasks);
}

double error_of_gain(const controller& state) {
  return std::hypot(error(state, state.at_home), error(state, state.recent));
}

// Home, if a limit is in the way.
std::size_t next_size(const controller& state) {
  const auto home = static_cast<double>(state.home);
  const double scaled = std::round(home * state.step);
  const double size = state.step > 1 ? std::max(scaled, home + 1) : std::min(scaled, home - 1);
  return std::clamp(static_cast<std::size_t>(size), state.least, state.most);
}

double distance(std::size_t from, std::size_t to) {
  return std::log(static_cast<double>(to) / static_cast<double>(from));
}

void go_to(controller& state, std::size_t size) {
  state.unsettled = size != state.threads;
  state.threads = size;
  state.recent = {};
  state.last_batch = {};
}

// Neighbouring batches differ by noise alone, but for a rare change of workload, which is clipped.
void learn_noise(controller& state, const tally& batch) {
  const tally before = std::exchange(state.last_batch, batch);
  if (before.tasks > 0) {
    const double difference = gain(before, batch);
    const double sample = difference * difference / ((1 / before.tasks) + (1 / batch.tasks));
    state.dispersion_samples = std::min(state.dispersion_samples + 1, 32.0);
    state.dispersion += (std::min(sample, (9 * state.dispersion) + 0.1) - state.dispersion) /
                        state.dispersion_samples;
  }
}

// After a failed leap or wide step comes a small step, then one the other way, then a rest.
void plan_after_failure(controller& state) {
  const bool was_up = state.step > 1;
  const std::size_t failed = next_size(state);
  state.step = was_up ? small_step : 1 / small_step;
  if (next_size(state) != failed) {
    return;
  }
  if (std::exchange(state.other_way_next, false)) {
    state.step = 1 / state.step;
    return;
  }
  // Lost capacity shows at home, and new capacity only on a visit, so most visits are upwards.
  // The fewer tasks there are to average over, the further a visit must go to stand out from noise.
  const double noise = std::sqrt(state.dispersion / static_cast<double>(state.home));
  state.step = std::clamp(std::exp(1.5 * noise), small_step, wide_step);
  state.other_way_next = ++state.rests % 3 == 1;
  // Long visits earn long rests, but not where noise may have hidden a gain from them.
  const double longest = state.step > small_step ? 2 * full_rest : HUGE_VAL;
  const double earned = std::clamp(4 * std::exchange(state.away, 0), full_rest, longest);
  // The first rests are short, in case it was bad luck that ended the search.
  state.rest = earned * std::min(state.rests, 4U) / 4;
}

void stay_home(controller& state) {
  if (state.at_home.tasks > 0) {
    if (state.recent.batches < 2) {
      return;
    }
    const double change = gain(state.at_home, state.recent);
    if (std::abs(change) > std::max(0.15, 4 * error_of_gain(state))) {
      // The workload has moved. Start afresh, the way that the change suggests.
      state.at_home = state.recent = {};
      state.step = change > 0 ? small_step : std::clamp(std::exp(change), 1 / leap, 1 / small_step);
      state.rests = 0;
      state.other_way_next = true;
      state.rest = 0;
      return;
    }
    if (state.rest > 0 && error(state, state.recent) > 0.08) {
      return;
    }
  }
  // Old measurements fade, so that a slow drift is followed too.
  const double kept = state.at_home.batches > 2 * full_rest ? 0.8 : 1;
  const tally& old = state.at_home;
  state.at_home = tally{old.tasks * kept, old.seconds * kept, old.batches * kept} +
                  std::exchange(state.recent, {});
}

void begin_trial_when_ready(controller& state) {
  if (state.rest > 0 || state.at_home.batches < 2) {
    return;
  }
  const std::size_t size = next_size(state);
  if (size == state.home || (size > state.home && state.held >= 0.25)) {
    plan_after_failure(state);
  } else if (error(state, state.at_home) <= 0.25 * std::abs(distance(state.home, size)) ||
             state.at_home.batches >= full_rest) {
    go_to(state, size);
  }
}

void conclude_trial(controller& state) {
  const bool up = state.threads > state.home;
  const double apart = distance(state.home, state.threads);
  const double yield = gain(state.at_home, state.recent) / apart;
  const double doubt = error_of_gain(state) / std::abs(apart);
  const double merit = up ? yield - yield_to_grow : yield_to_keep - yield;
  // Past this, more time on trial would hardly lessen the doubt.
  const bool exhausted =
      state.recent.tasks >= 2 * state.at_home.tasks || state.recent.batches >= 2 * full_rest;
  // A wrong move costs more than a wrong stay, which the next trial corrects.
  const bool clear =
      merit > (up ? 2.5 * doubt : std::max(0.0, (2.5 * doubt) - 0.3)) || merit < -1.5 * doubt;
  if (state.recent.batches < 2 || !(clear || exhausted)) {
    return;
  }
  if (merit <= (up ? doubt : 0)) {
    const double unsettled = state.recent.seconds / state.recent.batches;
    state.away +=
        (state.recent.seconds + unsettled) * state.at_home.batches / state.at_home.seconds;
    plan_after_failure(state);
    go_to(state, state.home);
    return;
  }
  if (up) {
    state.step = yield + doubt > 0.8 ? leap : small_step;
  } else {
    state.step = yield - doubt < 0.1 ? leap_down : 1 / small_step;
  }
  state.home = state.threads;
  state.at_home = std::exchange(state.recent, {});
  state.other_way_next = true;
  state.rests = 0;
  state.away = 0;
  begin_trial_when_ready(state);
}

// A visit upwards has failed. Otherwise home is too large, by up to half if all were turned away.
void back_off(controller& state, const period& load) {
  if (state.threads <= state.home) {
    const double share = load.busy_answers / std::max(load.finished, load.busy_answers);
    const double size = std::floor(static_cast<double>(state.threads) * (1 - (share / 2)));
    state.home = std::max(static_cast<std::size_t>(size), state.least);
    state.at_home = {};
  }
  go_to(state, state.home);
  state.step = small_step;
  state.other_way_next = false;
  state.rest = full_rest;
  state.away = 0;
  state.has_backed_off = true;
}

}  // namespace

controller advance(controller state, const period& latest) {
  state.gathering += latest;
  if (state.gathering.length < shortest_batch) {
    return state;
  }
  const bool had_backed_off = std::exchange(state.has_backed_off, false);
  if (state.gathering.busy_answers > 0) {
    const period refused = std::exchange(state.gathering, {});
    if (!had_backed_off) {
      back_off(state, refused);
    }
    state.unsettled = true;
    return state;
  }
  // Without enough work, throughput is the producer's and says nothing about the size. Threads that
  // a key or a rate leaves idle do say something of a trial: that it went too far.
  const period load = state.gathering;
  const bool busy = std::max(load.occupied_time, load.run_time) >= 0.7 * load.thread_time;
  if (!busy && (state.threads <= state.home || !load.is_held())) {
    state.gathering = {};
    state.last_batch = {};
    state.unsettled = true;
    return state;
  }
  if (load.finished < 2 * static_cast<double>(state.threads)) {
    return state;
  }
  state.gathering = {};
  state.held = (state.held + (load.is_held() ? 1 : 0)) / 2;
  if (std::exchange(state.unsettled, false)) {
    return state;
  }

  const tally batch{load.finished, load.length, 1};
  learn_noise(state, batch);
  state.recent = state.recent + batch;
  if (state.threads != state.home) {
    conclude_trial(state);
  } else {
    state.rest = std::max(state.rest - 1, 0.0);
    stay_home(state);
    begin_trial_when_ready(state);
  }
  return state;
}

}  // namespace millrace::adaptive
