#pragma once

#include <memory>

#include <millrace/detail/future_state.hpp>
#include <millrace/periodic.hpp>
#include <millrace/pool_options.hpp>

#include "pool/scheduled_task.hpp"

namespace millrace::detail {

/// What the runs of a periodic task share with its handle. Each run is a delayed task, which the
/// one before schedules as it ends. So they can neither overlap nor pile up.
///
/// Thread safety: guarded by the pool's lock.
struct periodic_state {
  std::shared_ptr<repeating_callable> callable;  ///< Null once it is cancelled.
  interval period;
  plain_options options;
  std::unique_ptr<future_state, future_state::future_releaser> last_run{};
};

/// Has the next run take over the places of one that has ended. False if there is to be none.
/// Requires the pool's lock.
[[nodiscard, gnu::noinline]] bool schedule_next_run(pool_core& pool, const scheduled_task& ended);

}  // namespace millrace::detail
