#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include <millrace/consumer.hpp>
#include <millrace/diagnosis.hpp>
#include <millrace/queue.hpp>

// What a worker says of its jobs.
namespace millrace::cli {

/// The start of the body, in quotes.
[[nodiscard]] std::string body_excerpt(const message& job);

/// `message 17 ("invoice 17")`.
[[nodiscard]] std::string message_name(const message& job);

/// Logs each failed attempt, and whether a retry comes of it. A busy downstream
/// defers every message alike, so deferrals get one line in ten seconds at most.
///
/// Thread safety: one thread at a time.
class failure_log {
 public:
  using namer = std::function<std::string(const message&)>;

  /// `last_words` end the line for a failure that is final.
  failure_log(namer name_of, std::string last_words)
      : name_of_(std::move(name_of)), last_words_(std::move(last_words)) {}

  void operator()(const message& job, const settlement& end);

 private:
  void log_deferral(const message& job, const settlement& end);

  namer name_of_;
  std::string last_words_;
  std::chrono::steady_clock::time_point quiet_until_;
  std::uint64_t unlogged_ = 0;
};

/// ", 3 deferred, 1 cancelled", less whichever is zero.
[[nodiscard]] std::string rare_outcomes_text(const consumer_stats& stats);

/// "7 done, 1 retried, 0 dead, 0 given back", and the rare outcomes.
[[nodiscard]] std::string deliveries_text(const consumer_stats& stats);

/// Logs the outcomes with the time that they took, and what limited the run.
void log_totals(const std::string& outcomes, const consumer_stats& stats,
                std::chrono::duration<double> elapsed, const load_monitor& monitor);

/// "3 messages remain in the queue", or as much of that as the counts tell.
[[nodiscard]] std::string remaining_text(const queue_counts& counts);

}  // namespace millrace::cli
