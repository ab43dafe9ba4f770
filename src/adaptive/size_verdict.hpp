#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include <millrace/diagnosis.hpp>

#include "adaptive/evidence.hpp"
#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// Whether more threads would work, or only wait or fail.
struct size_answer {
  bottleneck limit = bottleneck::unknown;  ///< Or else threads or downstream.
  std::string why{};
  std::size_t largest_tried = 0;
};

/// What runs at different sizes have shown, by adaptive_threads or by resize. Empty if there were
/// none.
[[nodiscard]] std::optional<size_answer> compare_sizes(const evidence& seen);

/// What the times of tasks show of a pool that was kept busy through `load` at one size.
[[nodiscard]] size_answer judge_one_size(const evidence& seen, const period& load);

}  // namespace millrace::adaptive
