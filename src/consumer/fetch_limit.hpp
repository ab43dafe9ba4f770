#pragma once

#include <algorithm>
#include <cstddef>

namespace millrace::detail::consuming {

/// The most messages to ask the queue for at once. Each needs a place that is reserved before the
/// queue answers, and the pool's other users go without it meanwhile.
///
/// Invariant: it is at least 1. Once the queue has fallen short, it is no more than twice what one
/// exchange has delivered since, or than one more than what came then.
class fetch_limit {
 public:
  [[nodiscard]] std::size_t value() const noexcept { return value_; }

  /// The queue was asked for `asked` messages, and delivered `delivered`.
  void record(std::size_t asked, std::size_t delivered) noexcept {
    // A request that was filled is no reason to ask for less, however small a busy pool made it.
    value_ = delivered == asked ? std::max(value_, 2 * delivered) : delivered + 1;
  }

 private:
  // Nothing is known of the queue yet. This fills a small pool at once and spares a large one.
  std::size_t value_ = 16;
};

}  // namespace millrace::detail::consuming
