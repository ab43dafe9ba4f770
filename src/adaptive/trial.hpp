#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

#include "adaptive/failure_watch.hpp"
#include "adaptive/noise.hpp"
#include "adaptive/tally.hpp"

namespace millrace::adaptive {

/// `size` times e to the `step`, and at least one thread away.
inline std::size_t stepped(std::size_t size, double step) {
  const auto from = static_cast<double>(size);
  const double to = std::round(from * std::exp(step));
  return static_cast<std::size_t>(step > 0 ? std::max(to, from + 1) : std::min(to, from - 1));
}

/// A visit to another size, for just long enough to tell a difference from noise.
///
/// Sizes are compared by yield: the relative change in successes over that in threads. It is 1
/// where tasks run side by side, and 0 or less where they only wait for each other.
struct trial {
  /// How much evidence it takes to move up.
  enum class burden {
    heavy,  ///< The pool has been turned back here before.
    light,  ///< It is climbing.
    none,   ///< What turned it back further up was failures or a cliff, and not a queue.
  };

  enum class purpose {
    search,
    joint,    ///< Other workers may be making it too.
    explain,  ///< Whether a slowdown is a queue.
  };

  enum class result {
    better,
    worse,
    collapsed,  ///< Successes fell by a quarter more than the threads did.
    failed,     ///< More tasks failed.
  };

  std::size_t from = 1;
  std::size_t to = 1;
  double wanted_yield = 0;  ///< The larger size is the better if the yield is over this.
  burden proof = burden::heavy;
  double least_batches = 2;
  purpose why = purpose::search;

  tally seen{};
  outcome_counts outcomes{};  ///< From its first moment.
  estimate yield{};           ///< As of the latest judgement.

  [[nodiscard]] bool is_up() const { return to > from; }
  /// Whether the threads that one size has over the other did about as much as the rest.
  [[nodiscard]] bool has_full_yield() const { return yield.at_most(1) >= 0.85; }
  /// The logarithm of the ratio of sizes.
  [[nodiscard]] double distance() const {
    return std::log(static_cast<double>(to) / static_cast<double>(from));
  }

  /// Empty while more batches are needed.
  [[nodiscard]] std::optional<result> judge(const tally& home, const noise& chance);
};

}  // namespace millrace::adaptive
