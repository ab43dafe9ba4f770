#pragma once

// What a consumer, a monitor and a sizer need of their pool, beyond the public interface.

#include <millrace/thread_pool.hpp>

#include "pool/rate_limiter.hpp"

namespace millrace::detail {

class feedback;

/// A copy of a pool's rate, and of the starts that it has made under it.
struct rate_state {
  start_rate rate{};
  rate_limiter starts{};
};

/// It takes no lock if the pool has no rate.
[[nodiscard]] rate_state rate_state_of(thread_pool& pool);

/// Whether shutdown_now has been called. The state stops showing it once no task is left.
[[nodiscard]] bool was_shut_down_now(thread_pool& pool) noexcept;

/// Tells on_error that the calling thread is ending inside a task, whose future nobody will read.
void report_thread_exit(thread_pool& pool) noexcept;

/// Replaces the delay that `place` was reserved with.
void set_delay(permit& place, interval delay) noexcept;

[[nodiscard]] feedback& feedback_of(const thread_pool& pool) noexcept;

}  // namespace millrace::detail
