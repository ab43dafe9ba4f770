#pragma once

#include <cstddef>

#include <millrace/shortage.hpp>

namespace millrace::detail {

/// What a queue with controls knows of the next claim.
struct supply_facts {
  /// So many delayed messages are a backlog. Fewer are timers, and leave the queue as good as
  /// empty.
  static constexpr std::size_t many_delayed = 32;

  bool has_runnable = false;
  bool has_behind_key = false;
  std::size_t delayed = 0;  ///< It need not be counted past many_delayed.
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
  if (now.has_behind_key) {
    return shortage::key;
  }
  return now.delayed >= supply_facts::many_delayed ? shortage::time : shortage::empty;
}

}  // namespace millrace::detail
