#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <millrace/pool_options.hpp>

namespace millrace {

/// A pool only moves forward through these.
enum class pool_state {
  running,
  draining,    ///< After shutdown: accepted work is being finished.
  stopping,    ///< After shutdown_now: running tasks have been asked to stop.
  terminated,  ///< No task is left, and every thread has run its last hook.
};

/// Times of one kind, over the pool's life. While tasks run for 200 µs or more, all are timed.
/// Shorter ones are sampled, and each sample stands for those skipped. Percentiles are within 7%.
struct time_summary {
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds min{};
  std::chrono::nanoseconds p50{};
  std::chrono::nanoseconds p90{};
  std::chrono::nanoseconds p99{};
  std::chrono::nanoseconds max{};
};

/// A snapshot of a pool. While tasks are moving, its fields are read moments apart. At rest,
///
///     offered == completed + refused + cancelled + dropped + expired + handed_back + diverted
///                + running + queued
struct pool_stats {
  pool_state state = pool_state::running;

  // The limits in force. The last three may be `unbounded`.
  std::size_t core_threads = 0;
  std::size_t max_threads = 0;
  std::size_t queue_capacity = 0;
  std::size_t places = 0;  ///< max_threads + queue_capacity.
  std::size_t byte_budget = 0;

  // The present.
  std::size_t threads = 0;
  std::size_t running = 0;   ///< Tasks that hold a place and have started.
  std::size_t queued = 0;    ///< Tasks that hold a place and have not.
  std::size_t reserved = 0;  ///< Places held by permits.
  std::size_t blocked = 0;   ///< Submitters that are parked, waiting for a place.
  std::size_t bytes = 0;     ///< Weight held against the byte budget, or declared without one.

  // Tasks by outcome.
  std::uint64_t offered = 0;
  std::uint64_t completed = 0;      ///< Ran to an end, by returning or by throwing.
  std::uint64_t failed = 0;         ///< Of the completed, those that threw.
  std::uint64_t ran_in_caller = 0;  ///< Of the completed, those run by a submitter with no place.
  std::uint64_t refused = 0;        ///< Not accepted, and the submitter was told.
  std::uint64_t cancelled = 0;
  std::uint64_t dropped = 0;  ///< By an overflow policy, or by a shutdown before they were due.
  std::uint64_t expired = 0;
  std::uint64_t handed_back = 0;
  std::uint64_t diverted = 0;  ///< Given to the overflow handler.

  std::size_t peak_threads = 0;
  std::uint64_t thread_failures = 0;  ///< Attempts to create a thread that the system refused.

  std::chrono::nanoseconds uptime{};
  /// Time that submitters have waited for a place, waits still going on included.
  std::chrono::nanoseconds blocked_time{};
  /// CPU time of the tasks that run_time covers.
  std::chrono::nanoseconds cpu_time{};
  /// From acceptance, or the end of a delay, to start, and from start to end, of the tasks that
  /// workers have finished.
  time_summary queue_wait{};
  time_summary run_time{};

  // Of the queued, those that a free thread could not start. No task is in two of these.
  std::size_t delayed = 0;           ///< Not due yet. The next run of a periodic task is one.
  std::size_t waiting_for_key = 0;   ///< Behind other tasks of their key.
  std::size_t waiting_for_rate = 0;  ///< Next in their key, or without one, and held by a rate.
  /// Keys that hold a place, or whose rate still has to remember a start.
  std::size_t keys = 0;

  // More limits in force. A rate's `starts` is unset if there is none; the rest is always set.
  rate_limit rate{};
  key_limits per_key{};
};

}  // namespace millrace
