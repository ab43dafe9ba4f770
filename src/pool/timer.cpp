#include "pool/timer.hpp"

#include <chrono>

#include "pool/pool_core.hpp"

namespace millrace::detail {

void timer_main(pool_core& pool) {
  constexpr std::chrono::milliseconds between_tries_for_a_thread{100};
  port::minimise_timer_slack();
  for (;;) {
    pool_lock lock(pool);
    if (pool.is_drained()) {
      return;
    }
    pool.timer.clear();
    pool.scheduled.release_due();
    pool.ensure_workers(lock);
    if (pool.workers.size() == 0 && pool.queue.count().unfinished != 0 && pool.has_work(lock)) {
      pool.timer.ring_by(lock, port::now() + between_tries_for_a_thread);
    }
    pool.timer.ring_by(lock, pool.scheduled.next_due());
    pool.timer.sleep(lock);
  }
}

}  // namespace millrace::detail
