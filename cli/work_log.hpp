#pragma once

#include <chrono>
#include <string>

#include <millrace/consumer.hpp>
#include <millrace/diagnosis.hpp>
#include <millrace/queue.hpp>

// What a worker says of its jobs.
namespace millrace::cli {

/// Logs a failed attempt, and whether a retry or a dead letter comes of it.
void log_failure(const message& job, const settlement& end);

/// Logs how the deliveries of a run ended, and what limited the run.
void log_totals(const consumer_stats& stats, std::chrono::duration<double> elapsed,
                const load_monitor& monitor);

/// "3 messages remain in the queue", or as much of that as the counts tell.
[[nodiscard]] std::string remaining_text(const queue_counts& counts);

}  // namespace millrace::cli
