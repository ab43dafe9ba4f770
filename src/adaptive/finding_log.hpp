#pragma once

#include <algorithm>
#include <cstddef>

#include "adaptive/trial.hpp"
#include "pool/size_finding.hpp"

namespace millrace::adaptive {

/// Keeps what trials show of the pool's limit. One trial can be misled by a change that happened to
/// come with it, so it takes two that agree.
class finding_log {
 public:
  using kind = detail::size_finding::kind;

  explicit finding_log(std::size_t most) : most_(most) {}

  void record(const trial& ended, trial::result result, const tally& home) {
    const double rate_there = ended.seen.batches > 0 ? ended.seen.rate() : 0;
    detail::size_finding next{.few = std::min(ended.from, ended.to),
                              .many = std::max(ended.from, ended.to),
                              .rate_of_few = ended.is_up() ? home.rate() : rate_there,
                              .rate_of_many = ended.is_up() ? rate_there : home.rate()};
    // Threads that found no work show nothing of what they would have met.
    const tally& larger = ended.is_up() ? ended.seen : home;
    const bool had_work =
        larger.batches > 0 && larger.occupancy() > 0.5 * static_cast<double>(next.few + next.many);
    if (result == trial::result::failed) {
      next.shown = kind::more_only_fail;
    } else if (result == trial::result::collapsed || (had_work && ended.yield.at_most(2) < 0.6)) {
      next.shown = kind::more_only_wait;
    } else if (ended.yield.at_least(2) > 0.5 && ended.yield.value < 1.3 && next.many == most_) {
      next.shown = kind::more_would_help;
    } else {
      if (ended.is_up() && result == trial::result::better && ended.to >= latest_.many) {
        forget();
      }
      return;
    }
    const auto is_limit = [](kind shown) { return shown != kind::more_would_help; };
    agreeing_ = is_limit(next.shown) == is_limit(latest_.shown) ? agreeing_ + 1 : 1;
    latest_ = next;
  }

  void forget() { agreeing_ = 0; }

  [[nodiscard]] detail::size_finding latest() const {
    return agreeing_ >= 2 ? latest_ : detail::size_finding{};
  }

 private:
  std::size_t most_;
  detail::size_finding latest_;
  std::size_t agreeing_ = 0;
};

}  // namespace millrace::adaptive
