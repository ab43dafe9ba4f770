#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <millrace/consumer.hpp>
#include <millrace/diagnosis.hpp>
#include <millrace/queue.hpp>

// What a worker says of its jobs.
namespace millrace::cli {

/// Logs each failed attempt, and whether a retry or a dead letter comes of it. A busy downstream
/// defers every message alike, so deferrals get one line in ten seconds at most.
///
/// Thread safety: one thread at a time.
class failure_log {
 public:
  void operator()(const message& job, const settlement& end);

 private:
  void log_deferral(const message& job, const settlement& end);

  std::chrono::steady_clock::time_point quiet_until_;
  std::uint64_t unlogged_ = 0;
};

void log_cancellation(const message& job);

/// ", 3 deferred, 1 cancelled", less whichever is zero.
[[nodiscard]] std::string rare_outcomes_text(const consumer_stats& stats);

/// Logs how the deliveries of a run ended, and what limited the run.
void log_totals(const consumer_stats& stats, std::chrono::duration<double> elapsed,
                const load_monitor& monitor);

/// "3 messages remain in the queue", or as much of that as the counts tell.
[[nodiscard]] std::string remaining_text(const queue_counts& counts);

}  // namespace millrace::cli
