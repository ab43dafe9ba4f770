#include "pool/feeding.hpp"

#include "pool/offering.hpp"
#include "pool/pool_core.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {

rate_state rate_state_of(thread_pool& pool) {
  pool_core& core = usable(pool_access::core_of(pool));
  if (!core.queue.is_gated()) {
    return {};
  }
  const pool_lock lock(core);
  return {core.scheduled.rate(), core.scheduled.starts()};
}

bool was_shut_down_now(thread_pool& pool) noexcept {
  return pool_access::core_of(pool)->runner.stop_requested();
}

void report_thread_exit(thread_pool& pool) noexcept {
  pool_access::core_of(pool)->runner.report_error(thread_exit_error());
}

void set_delay(permit& place, interval delay) noexcept {
  permit_access::set_delay(place, delay);
}

feedback& feedback_of(const thread_pool& pool) noexcept {
  return pool_access::core_of(const_cast<thread_pool&>(pool))->runner.outcomes();
}

}  // namespace millrace::detail
