#include "adaptive/trial.hpp"

#include <algorithm>

namespace millrace::adaptive {

std::optional<trial::result> trial::judge(const tally& home, const noise& chance) {
  const double apart = distance();
  const estimate slower = chance.slowdown(home, seen, std::abs(apart));
  const double gain = std::log(seen.occupancy() / home.occupancy()) - slower.value;
  yield = {gain / apart, slower.error / std::abs(apart)};
  if (gain + (3 * slower.error) < std::min(apart, 0.0) - 0.3) {
    return result::collapsed;
  }
  if (seen.batches < 2) {
    return std::nullopt;
  }
  // Past this, more time on trial would hardly lessen the doubt, or the two sizes are as good.
  const bool is_exhausted =
      seen.batches >= 64 ||
      (seen.batches >= 16 && (seen.successes >= 3 * home.successes || slower.error < 0.01));
  // A wrong move costs more than a wrong stay, which the next trial corrects.
  if (!is_up()) {
    if (yield.at_most(2) < std::min(2 * wanted_yield + 0.05, 1.0) && yield.value < wanted_yield) {
      return result::better;
    }
    if (yield.at_least(2) > std::min(wanted_yield, 0.7) && yield.value > wanted_yield) {
      return result::worse;
    }
    if (why == purpose::joint && seen.batches >= 12) {
      return result::worse;  // The others have gone home.
    }
    const result likelier = yield.at_most(1) < wanted_yield ? result::better : result::worse;
    return is_exhausted ? std::optional(likelier) : std::nullopt;
  }
  if (yield.at_most(2) < wanted_yield) {
    return result::worse;
  }
  const bool is_proven = yield.at_least(proof == burden::heavy ? 2.5 : 1.5) > wanted_yield ||
                         (proof == burden::none && yield.at_most(1) > 1);
  // Until the slow tasks begin to end, only the quick ones have been seen.
  const bool is_partial = seen.times.total + seen.failure_time < 0.4 * seen.occupied_time;
  if (is_proven && seen.batches >= (is_partial ? 16 : least_batches)) {
    return result::better;
  }
  const result likelier = yield.at_least(0.5) > wanted_yield ? result::better : result::worse;
  return is_exhausted ? std::optional(likelier) : std::nullopt;
}

}  // namespace millrace::adaptive
