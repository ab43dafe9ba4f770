#include "adaptive/latency_watch.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace millrace::adaptive {
namespace {

// A change is acted on if it is this large beyond doubt.
constexpr double least_change = 0.14;
constexpr double errors_of_doubt = 3;
constexpr double baseline_error = 0.03;  // It takes in more tasks until it is known this well.

}  // namespace

std::optional<latency_watch::change> latency_watch::add(const tally& batch, const tally& home,
                                                        const noise& chance) {
  std::ranges::rotate(recent_, recent_.end() - 1);
  recent_.front() = batch;
  recent_count_ = std::min(recent_count_ + 1, recent_.size());
  if (is_afresh_) {
    return home.batches >= 2 && home.has_times() ? judge_cut(home, chance) : std::nullopt;
  }
  if (allowance_ == 0 && chance.typical_error(baseline_) > baseline_error && recent_count_ > 2) {
    baseline_.add(recent_[2]);
  }
  // A sharp change shows in few batches, and a slight one in many.
  tally lately;
  for (std::size_t count = 1; count <= recent_count_; ++count) {
    lately.add(recent_[count - 1]);
    if (count > 1 && std::has_single_bit(count)) {
      if (const std::optional<change> found = judge(lately, chance)) {
        return found;
      }
    }
  }
  if (home.batches < static_cast<double>(recent_.size())) {
    return std::nullopt;
  }
  if (const std::optional<change> found = judge(home, chance)) {
    return found;
  }
  const std::optional<estimate> mean = chance.mean_rise(baseline_, home);
  if (mean && mean->at_least(errors_of_doubt) > allowance_ + (2 * least_change)) {
    return change{change::kind::slower_in_tail, std::exp(mean->value)};
  }
  return std::nullopt;
}

std::optional<latency_watch::change> latency_watch::judge(const tally& lately,
                                                          const noise& chance) {
  const std::optional<estimate> rise = chance.typical_rise(baseline_, lately);
  if (!rise) {
    return std::nullopt;
  }
  if (rise->at_most(errors_of_doubt) < allowance_ - least_change) {
    return change{change::kind::quicker};
  }
  // After a hiccup, slow tasks go on ending for a while, but at the usual rate.
  const auto is_slow = [&](const tally& batch) {
    return std::log(batch.cost() / baseline_.cost()) > allowance_ + (least_change / 2);
  };
  if (rise->at_least(errors_of_doubt) <= allowance_ + least_change || !is_slow(recent_[0]) ||
      !is_slow(recent_[1])) {
    return std::nullopt;
  }
  before_cut_ = recent_[0];
  // The first tasks to end after a fall in capacity began before it, so their times understate it.
  const double slowdown =
      std::max(chance.slowdown(baseline_, lately, 2 * rise->value).value, rise->value);
  return change{change::kind::slower, std::exp(slowdown - (is_on_a_slope() ? allowance_ : 0))};
}

std::optional<latency_watch::change> latency_watch::judge_cut(const tally& home,
                                                              const noise& chance) {
  is_afresh_ = false;
  // Past a cliff every call takes as long as a time-out, and no nearby size would show it.
  if (!baseline_.has_times() && opening_.has_times() && home.times.log_variance() < 0.1 &&
      home.times.mean() > 3 * opening_.times.mean()) {
    baseline_ = opening_;
    before_cut_ = home;
    return change{change::kind::slower, HUGE_VAL};
  }
  const std::optional<estimate> since_cut =
      chance.typical_rise(std::exchange(before_cut_, {}), home);
  if (is_on_a_slope()) {
    // Any cut helps there, and trials will find whether it went too far.
    const std::optional<estimate> rise = chance.typical_rise(baseline_, home);
    const double shift = rise ? rise->value - allowance_ : 0;
    baseline_.stretch(std::exp(shift));
    return since_cut ? std::optional(change{change::kind::longer}) : std::nullopt;
  }
  const double own_queue = allowance_;
  measure(home, chance);
  if (is_unexplained_ && since_cut && since_cut->at_most(1) > -own_queue - (least_change / 2)) {
    accept(home);
    return change{change::kind::longer};
  }
  return std::nullopt;
}

void latency_watch::move(const tally& home, const tally& there, const noise& chance) {
  forget_recent();
  const std::optional<estimate> rise = chance.typical_rise(home, there);
  const std::optional<estimate> in_all = chance.typical_rise(baseline_, there);
  if (!rise || !in_all) {
    return;
  }
  if (is_unexplained_ || in_all->at_most(2) < 0) {
    measure(there, chance);
  } else if (in_all->at_least(1) < least_change / 4) {
    allowance_ = 0;
    if (chance.typical_error(baseline_) > baseline_error) {
      baseline_.add(there);
    }
  } else {
    allowance_ = std::max(allowance_ + rise->value, 0.0);
  }
}

void latency_watch::start_afresh() {
  forget_recent();
  is_afresh_ = true;
}

void latency_watch::accept(const tally& home) {
  baseline_ = home;
  allowance_ = 0;
  is_unexplained_ = false;
}

void latency_watch::measure(const tally& home, const noise& chance) {
  const std::optional<estimate> rise = chance.typical_rise(baseline_, home);
  if (!rise || rise->at_most(2) < 0) {
    return accept(home);
  }
  is_unexplained_ = rise->at_least(2) > least_change;
  allowance_ = is_unexplained_ ? rise->value : 0;
}

}  // namespace millrace::adaptive
