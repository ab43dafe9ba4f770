#pragma once

#include <algorithm>
#include <chrono>

namespace millrace::detail::consuming {

/// A deferral of no length would be a plain give_back, and one without end would lose the message.
[[nodiscard]] inline std::chrono::nanoseconds deferral_of(std::chrono::nanoseconds wanted) {
  return std::clamp<std::chrono::nanoseconds>(wanted, std::chrono::milliseconds(1),
                                              std::chrono::hours(24));
}

}  // namespace millrace::detail::consuming
