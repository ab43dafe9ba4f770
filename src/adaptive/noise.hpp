#pragma once

#include <algorithm>
#include <optional>

#include "adaptive/tally.hpp"

namespace millrace::adaptive {

/// A measurement and its standard error.
struct estimate {
  double value = 0;
  double error = 0;

  [[nodiscard]] double at_least(double errors) const { return value - (errors * error); }
  [[nodiscard]] double at_most(double errors) const { return value + (errors * error); }
};

/// Learns how much a workload varies by chance, and so how far two tallies really differ.
///
/// There are two measures of how much slower tasks have got. The count of successes is the truth,
/// but a rare long call can hide it for thousands of tasks. The typical time of a task, which is
/// the geometric mean, is steady under any tail, but blind to a queue that only a few tasks stand
/// in. Every comparison is the logarithm of a ratio.
class noise {
 public:
  /// `mean_time` is what such tasks take on average.
  void learn_tail(const detail::time_sums& times, double mean_time);
  /// The two came one after the other, at one size.
  void learn_scatter(const tally& before, const tally& after);
  /// The typical time has hidden a slowdown.
  void trust_typical_time_less() { blindness_ = std::min(4 * blindness_, 100.0); }

  /// The rise in the threads' time for each success, by the best mix of the two measures.
  /// `distance` is about how large a rise is in question.
  [[nodiscard]] estimate slowdown(const tally& from, const tally& to, double distance) const;
  /// The rise in the typical time of a success. Empty unless both have times.
  [[nodiscard]] std::optional<estimate> typical_rise(const tally& from, const tally& to) const;
  /// The standard error of a typical time. Requires times.
  [[nodiscard]] double typical_error(const tally& of) const;
  /// As typical_rise, for the mean time.
  [[nodiscard]] std::optional<estimate> mean_rise(const tally& from, const tally& to) const;

  /// The variance of the times of tasks over the square of their mean.
  [[nodiscard]] double tail() const { return tail_.count > 0 ? tail_.relative_variance() : 0; }
  /// The variance of a count of successes over its mean: 0 for clockwork, 1 for chance.
  [[nodiscard]] double count_dispersion() const;
  /// The same for whichever measure is the steadier, near this tally.
  [[nodiscard]] double least_dispersion(const tally& usual) const;

 private:
  /// A running mean that clips the rare sample which is a change of workload.
  class scatter {
   public:
    void add(double sample);
    [[nodiscard]] double value() const { return mean_; }

   private:
    double mean_ = 0.05;
    double samples_ = 0.5;
  };

  scatter counts_;
  scatter typical_times_;
  detail::time_sums tail_;  // Of times in units of their mean.
  // How far the typical time may be out, as a share of the distance, for each unit of spread.
  double blindness_ = 0.4;
};

}  // namespace millrace::adaptive
