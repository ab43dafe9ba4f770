#pragma once

#include <cstddef>

#include <millrace/shortage.hpp>

namespace millrace::detail {

/// What a queue with controls knows of the next claim.
struct supply_facts {
  /// So many messages are a backlog. Fewer delayed ones are timers, and leave the queue as good as
  /// empty; fewer behind a key may be no more than a slow producer sends.
  static constexpr std::size_t many = 32;

  bool has_runnable = false;
  // These two need not be counted past `many`.
  std::size_t behind_key = 0;
  std::size_t delayed = 0;
  bool is_paused = false;
  bool is_at_concurrency = false;
  bool is_at_rate = false;
};

/// A limit is the reason only while it keeps a message back.
[[nodiscard]] inline shortage shortage_of(const supply_facts& now) {
  if (now.is_paused) {
    return shortage::paused;
  }
  if (now.has_runnable) {
    if (now.is_at_concurrency) {
      return shortage::concurrency;
    }
    return now.is_at_rate ? shortage::rate : shortage::none;
  }
  if (now.behind_key > 0) {
    return now.behind_key >= supply_facts::many ? shortage::key : shortage::unknown;
  }
  return now.delayed >= supply_facts::many ? shortage::time : shortage::empty;
}

}  // namespace millrace::detail
