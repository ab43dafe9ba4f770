#pragma once

#include <cstddef>

namespace millrace::detail {

/// What the trials of an adaptive_threads have shown, for a diagnosis to use.
struct size_finding {
  enum class kind {
    nothing_yet,
    more_would_help,  ///< The pool is at its most, and the last threads still did their share.
    more_only_wait,
    more_only_fail,
  };

  kind shown = kind::nothing_yet;
  // The latest comparison, with the successes in a second at each size.
  std::size_t few = 0;
  std::size_t many = 0;
  double rate_of_few = 0;
  double rate_of_many = 0;
};

}  // namespace millrace::detail
