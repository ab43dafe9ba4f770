#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "adaptive/trial.hpp"

namespace millrace::adaptive {

/// Remembers a size at which tasks failed or stopped, so that the pool comes up to it in fine steps
/// and seldom goes past. Waits are in rounds.
class harm_limit {
 public:
  static constexpr double fine_step = 0.06;

  void pass(double rounds) {
    wait_ -= rounds;
    since_cut_ += rounds;
  }

  /// A trial upwards did harm. True if there is no finer step to try.
  bool record_trial(const trial& ended) {
    has_failed_ = ended.outcomes.failures > 0;
    safe_ = ended.from;
    harmful_ = ended.to;
    wait_ = 0;
    return ended.to <= stepped(ended.from, fine_step);
  }

  /// The pool was cut at home. A deep cut shows harm, though one may have been a hiccup, which the
  /// pool should soon make up for.
  void record_cut(std::size_t from, std::size_t to) {
    if (2 * to + 2 > from) {
      return;
    }
    const bool is_again = since_cut_ < again_within;
    since_cut_ = 0;
    const auto nearly = static_cast<std::size_t>(0.9 * static_cast<double>(from));
    safe_ = harmful_ != 0 ? std::min(safe_, nearly) : nearly;
    if (is_again || harmful_ == 0) {
      harmful_ = from;
      wait_ = is_again ? std::max(wait_, again_within / 2) : 0;
    }
  }

  /// With so few threads, the harm may have been no more than long tasks that met.
  void set_wait(double rounds) {
    wait_ = harmful_ <= 3 && !has_failed_ ? std::min(rounds, 150.0) : rounds;
  }
  void forget() { harmful_ = 0; }
  [[nodiscard]] bool is_passed_by(std::size_t size) const { return size >= harmful_; }

  /// What may be tried in place of `wanted`, which is upwards.
  [[nodiscard]] std::optional<trial> temper(trial wanted) const {
    if (harmful_ == 0 || wanted.to <= safe_) {
      return wanted;
    }
    wanted.to = std::min(wanted.to, std::max(stepped(wanted.from, fine_step), safe_));
    const bool is_at_limit = stepped(wanted.to, fine_step / 2) > harmful_;
    if (is_at_limit && wait_ > 0) {
      return std::nullopt;
    }
    wanted.proof = trial::burden::none;
    wanted.least_batches = is_at_limit ? 8 : 3;  // Time-outs may build up slowly.
    return wanted;
  }

 private:
  static constexpr double again_within = 600;

  std::size_t harmful_ = 0;  // Zero for none.
  std::size_t safe_ = 0;     // Steps of any width may go this far.
  bool has_failed_ = false;
  double wait_ = 0;
  double since_cut_ = HUGE_VAL;
};

}  // namespace millrace::adaptive
