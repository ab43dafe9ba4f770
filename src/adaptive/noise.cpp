#include "adaptive/noise.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::adaptive {
namespace {

// A task that is shorter than the scheduler's time slice seldom waits for a CPU itself, so its
// typical time says nothing of a want of them. Such tasks are plentiful, and counting is enough.
constexpr double time_slice = 0.002;

bool is_brief(const tally& tasks) {
  return !tasks.has_times() || tasks.times.mean_log() < std::log(time_slice);
}

double squared(double value) {
  return value * value;
}

double inverse_count(const tally& a, const tally& b) {
  return (1 / a.count()) + (1 / b.count());
}

// The variance that chance failures add to the logarithm of a tally's cost.
double variance_of_waste(const tally& of) {
  return of.failures > 0 ? squared(of.waste()) * ((1 / of.failures) + (1 / of.count())) : 0;
}

}  // namespace

void noise::scatter::add(double sample) {
  samples_ = std::min(samples_ + 1, 48.0);
  mean_ += (std::min(sample, (9 * mean_) + 0.2) - mean_) / samples_;
}

void noise::learn_tail(const detail::time_sums& times, double mean_time) {
  constexpr double memory = 3000;  // Tasks.
  if (mean_time < time_slice) {
    tail_ = {};
    return;
  }
  tail_.add({.count = times.count,
             .total = times.total / mean_time,
             .squares = times.squares / squared(mean_time)});
  if (tail_.count > memory) {
    tail_.add(detail::time_sums(tail_), (memory / tail_.count) - 1);
  }
}

void noise::learn_scatter(const tally& before, const tally& after) {
  if (before.has_times() && after.has_times()) {
    const double scale = inverse_count(before, after);
    counts_.add(squared(std::log(after.cost() / before.cost())) / scale);
    typical_times_.add(squared(after.times.mean_log() - before.times.mean_log()) / scale);
  }
}

// A long call spans many batches, so neighbours agree better than the count deserves.
double noise::count_dispersion() const {
  return std::max(counts_.value(), tail());
}

double noise::least_dispersion(const tally& usual) const {
  const bool has_choice = !is_brief(usual) && blindness_ < 1;
  return std::min(count_dispersion(), has_choice ? typical_times_.value() : HUGE_VAL);
}

std::optional<estimate> noise::typical_rise(const tally& from, const tally& to) const {
  if (!from.has_times() || !to.has_times()) {
    return std::nullopt;
  }
  const double of_from = typical_error(from);
  const double of_to = std::max(of_from * std::sqrt(from.count() / to.count()),
                                std::sqrt(to.times.log_variance() / to.count()));
  return estimate{to.times.mean_log() - from.times.mean_log(), std::hypot(of_from, of_to)};
}

// Tasks that stand in one queue wait alike, so neighbouring batches understate the scatter.
double noise::typical_error(const tally& of) const {
  return std::sqrt(std::max(1.5 * typical_times_.value(), of.times.log_variance()) / of.count());
}

std::optional<estimate> noise::mean_rise(const tally& from, const tally& to) const {
  if (!from.has_times() || !to.has_times()) {
    return std::nullopt;
  }
  const double dispersion = std::max(count_dispersion(), to.times.relative_variance());
  return estimate{std::log(to.times.mean() / from.times.mean()),
                  std::sqrt(dispersion * inverse_count(from, to))};
}

estimate noise::slowdown(const tally& from, const tally& to, double distance) const {
  const estimate counted{std::log(to.cost() / from.cost()),
                         std::sqrt(count_dispersion() * inverse_count(from, to))};
  const std::optional<estimate> rise = typical_rise(from, to);
  if (!rise || is_brief(from) || is_brief(to)) {
    return counted;
  }
  const estimate timed{
      rise->value + std::log((1 - from.waste()) / (1 - to.waste())),
      std::sqrt(squared(rise->error) + variance_of_waste(from) + variance_of_waste(to))};
  // The more that times are spread, the further their geometric mean can part from their mean.
  const double spread = std::max(from.times.log_variance(), to.times.log_variance());
  const double doubt_of_timed = squared(timed.error) + (spread * squared(blindness_ * distance));
  const double weight = doubt_of_timed / (doubt_of_timed + squared(counted.error));
  return {std::lerp(timed.value, counted.value, weight),
          std::hypot((1 - weight) * timed.error, weight * counted.error,
                     std::sqrt(2 * weight * (1 - weight)) * std::min(timed.error, counted.error))};
}

}  // namespace millrace::adaptive
