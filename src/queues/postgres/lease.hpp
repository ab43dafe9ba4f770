#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace millrace::detail::postgres {

/// How long a worker's messages go to nobody else, unless its session has ended and it has not been
/// told. It measures only lengths of time, from before each request, so no wall clock matters.
///
/// A term is a stretch in which it held throughout. A loan is safe only in the term that it was
/// taken in.
class lease {
 public:
  using clock = std::chrono::steady_clock;

  /// Half of what millrace.evict_absent allows a worker whose session has ended.
  static constexpr std::chrono::milliseconds reconnect_time{500};

  [[nodiscard]] clock::time_point end() const { return end_; }
  [[nodiscard]] std::uint64_t term() const { return term_; }
  [[nodiscard]] bool holds(clock::time_point now) const { return now < end_; }

  /// The server has confirmed it until `until`.
  void renew(clock::time_point until, clock::time_point now) {
    term_ += holds(now) ? 0U : 1U;
    end_ = granted_ = until;
  }

  /// The server has given the worker's messages away.
  void forfeit() { end_ = granted_ = {}; }

  /// Its session has ended, which the other workers may notice at once.
  void lose_session(clock::time_point now) { end_ = std::min(end_, now + reconnect_time); }

  /// At `asked`, the server was down for the other workers too.
  void excuse(clock::time_point asked, clock::time_point now) {
    if (holds(now)) {
      end_ = std::min(granted_, std::max(end_, asked + reconnect_time));
    }
  }

 private:
  clock::time_point end_;
  clock::time_point granted_;
  std::uint64_t term_ = 0;
};

}  // namespace millrace::detail::postgres
