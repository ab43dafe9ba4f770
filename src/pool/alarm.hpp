#pragma once

#include "pool/parker.hpp"
#include "pool/waking_lock.hpp"
#include "port/port.hpp"

namespace millrace::detail {

/// When the pool's timer thread is next to look at the clock.
///
/// Invariant: that thread sleeps no longer than to the earliest time set since it last woke.
///
/// Thread safety: guarded by the pool's lock.
class alarm {
 public:
  /// Wakes the timer thread only if it has to sleep less.
  void ring_by(waking_lock& lock, port::time_point time) noexcept {
    if (time < rings_at_) {
      rings_at_ = time;
      sleeper_.unpark(lock);
    }
  }

  /// These two are for the timer thread. The second lets go of the lock for good.
  void clear() noexcept { rings_at_ = port::never; }

  template <class Lock>
  void sleep(Lock& lock) noexcept {
    const port::time_point deadline = rings_at_;
    sleeper_.reset();
    lock.unlock();
    sleeper_.park_until(deadline);
  }

 private:
  port::time_point rings_at_ = port::never;
  parker sleeper_;
};

}  // namespace millrace::detail
