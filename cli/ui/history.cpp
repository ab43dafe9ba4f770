#include "ui/history.hpp"

#include <cmath>

namespace millrace::cli::ui {
namespace {

using namespace std::chrono_literals;

double change(const history::point& from, const history::point& to) {
  return to.value.value_or(0) - from.value.value_or(0);
}

/// Nothing if the two are too close for that to mean much.
std::optional<double> slope(const history::point& from, const history::point& to) {
  const std::chrono::duration<double> length = to.time - from.time;
  return to.value && length >= 900ms ? std::optional(change(from, to) / length.count())
                                     : std::nullopt;
}

}  // namespace

// One point from before the span stays, for the line that enters it, unless nobody was watching.
void history::add(clock::time_point time, std::optional<double> value) {
  constexpr clock::duration longest_between_readings = span + 1min;
  if (!points_.empty() && time - points_.back().time > longest_between_readings) {
    points_.clear();
  }
  points_.push_back({time, value});
  while (points_.size() > 2 && points_[1].time <= time - span) {
    points_.pop_front();
  }
}

const history::point& history::earlier(std::size_t index, clock::duration length) const {
  const clock::time_point wanted = points_[index].time - length;
  while (index > 0 && points_[index].time > wanted && points_[index - 1].value) {
    --index;
  }
  return points_[index];
}

std::vector<history::point> history::rates() const {
  constexpr clock::duration smoothing = 5s;  // Workers report twice a second, and not in step.
  std::vector<point> all;
  all.reserve(points_.size());
  for (std::size_t index = 0; index < points_.size(); ++index) {
    const std::optional<double> rate = slope(earlier(index, smoothing), points_[index]);
    // A total falls only if the queue is replaced.
    all.push_back({points_[index].time, rate >= 0 ? rate : std::nullopt});
  }
  return all;
}

std::optional<double> history::trend() const {
  constexpr double clear_change = 10;
  if (points_.empty()) {
    return std::nullopt;
  }
  const std::size_t last = points_.size() - 1;
  for (const clock::duration length : {10s, 30s, 120s}) {
    if (const point& from = earlier(last, length);
        std::abs(change(from, points_[last])) >= clear_change) {
      return slope(from, points_[last]);
    }
  }
  return slope(earlier(last, span), points_[last]);
}

}  // namespace millrace::cli::ui
