#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <queue>
#include <vector>

#include "simulator/chance.hpp"

namespace millrace::test {

/// A model of something downstream, on any clock that counts seconds.
class service {
 public:
  /// What becomes of a call that finds it full.
  enum class overload {
    queues,
    refuses,    ///< It fails at once.
    says_busy,  ///< The same, as a retry_after.
    times_out,  ///< It fails after `timeout`, and takes up room meanwhile.
    crawls,     ///< The same, but it succeeds.
  };

  // Times other than the first are multiples of it.
  struct habits {
    double mean_seconds = 0.005;
    /// The standard deviation of a call's time over its mean. Times are log-normal.
    double variation = 0;
    /// How much slower queued calls get for each `capacity` callers too many.
    double thrashing = 0.5;
    overload when_full = overload::queues;
    double refusal = 0.01;
    double timeout = 10;
    /// How much slower each other caller makes a call, full or not.
    double contention = 0;
    /// The share of calls that take `long_call`.
    double long_calls = 0;
    double long_call = 50;
    /// The share of calls that a cache answers, in a tenth of the time and taking up no room.
    double cached = 0;
    /// The share of calls that fail whatever the load, after `flake_time`.
    double flakes = 0;
    double flake_time = 1;
    bool flakes_say_busy = false;
    /// Calls take `swing` times as long in every other stretch of `swing_every`.
    double swing = 1;
    double swing_every = 100;
    /// The chance, in each 25 ms, that the caller's machine does nothing for as long again.
    double stalls = 0;
    std::uint64_t seed = 1;
  };

  enum class outcome { success, flake, overloaded, busy };

  struct reply {
    double end = 0;
    outcome how = outcome::success;
  };

  service(std::size_t capacity, habits way) : way_(way), random_(way.seed) {
    set_capacity(capacity);
  }

  void set_capacity(std::size_t capacity) {
    free_at_.resize(capacity);
    std::ranges::make_heap(free_at_, std::greater());
  }
  [[nodiscard]] habits& way() { return way_; }

  reply call(double now) {
    while (!ends_.empty() && ends_.top() <= now) {
      ends_.pop();
    }
    if (random_.happens(way_.flakes)) {
      return {now + (way_.flake_time * draw_time(now)),
              way_.flakes_say_busy ? outcome::busy : outcome::flake};
    }
    if (random_.happens(way_.cached)) {
      return {now + (0.1 * draw_time(now))};
    }
    const bool is_full = ends_.size() >= free_at_.size();
    if (is_full && way_.when_full != overload::queues) {
      return turn_away(now);
    }
    const auto others = static_cast<double>(ends_.size());
    const double excess = std::max(((others + 1) / static_cast<double>(free_at_.size())) - 1, 0.0);
    const double length =
        draw_time(now) * (1 + (way_.thrashing * excess)) * (1 + (way_.contention * others));
    std::ranges::pop_heap(free_at_, std::greater());
    const double end = (is_full ? std::max(free_at_.back(), now) : now) + length;
    free_at_.back() = end;
    std::ranges::push_heap(free_at_, std::greater());
    ends_.push(end);
    return {end};
  }

 private:
  double draw_time(double now) {
    double luck = random_.happens(way_.long_calls) ? way_.long_call : 1;
    if (way_.swing != 1 && std::fmod(now / (way_.swing_every * way_.mean_seconds), 2) >= 1) {
      luck *= way_.swing;
    }
    if (way_.variation > 0) {
      const double sigma = std::sqrt(std::log1p(way_.variation * way_.variation));
      luck *= std::exp((sigma * random_.normal()) - (sigma * sigma / 2));
    }
    return way_.mean_seconds * luck;
  }

  reply turn_away(double now) {
    if (way_.when_full == overload::refuses || way_.when_full == overload::says_busy) {
      return {now + (way_.refusal * way_.mean_seconds),
              way_.when_full == overload::refuses ? outcome::overloaded : outcome::busy};
    }
    const double end = now + (way_.timeout * way_.mean_seconds);
    ends_.push(end);
    return {end, way_.when_full == overload::crawls ? outcome::success : outcome::overloaded};
  }

  habits way_;
  chance random_;
  std::vector<double> free_at_;  // For each server. A heap, with the soonest first.
  std::priority_queue<double, std::vector<double>, std::greater<>> ends_;
};

}  // namespace millrace::test
