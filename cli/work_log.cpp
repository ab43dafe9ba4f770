#include "work_log.hpp"

#include <cstddef>
#include <cstdint>

#include <fmt/core.h>

#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {

void log_failure(const message& job, const settlement& end) {
  constexpr std::size_t most_of_a_body = 80;
  // The rest of the reason is the job's standard error, which has been shown already.
  const std::string cause = printable(end.reason.substr(0, end.reason.find('\n')));
  const std::string what =
      fmt::format("message {} ({}) failed on attempt {}: {}", printable(job.id),
                  excerpt(job.body, most_of_a_body), job.attempt, cause);
  if (end.outcome == verdict::retry) {
    log::warn(fmt::format("{}; next attempt in {}", what, duration_text(end.delay)));
  } else {
    log::error(what + "; it is now a dead letter");
  }
}

void log_totals(const consumer_stats& stats, std::chrono::duration<double> elapsed,
                const load_monitor& monitor) {
  log::info(fmt::format("{} done, {} retried, {} dead, {} given back in {} ({})", stats.done,
                        stats.retried, stats.dead, stats.given_back, duration_text(elapsed),
                        rate_text(static_cast<double>(stats.done) / elapsed.count())));
  if (stats.done + stats.retried + stats.dead > 0) {
    log::info(monitor.diagnose().sentence);
  }
}

std::string remaining_text(const queue_counts& counts) {
  if (!counts.ready) {
    return "the queue does not say how many messages remain";
  }
  const std::uint64_t left =
      *counts.ready + counts.delayed.value_or(0) + counts.in_flight.value_or(0);
  return fmt::format("{}{} {} in the queue", counts.delayed && counts.in_flight ? "" : "at least ",
                     counted(left, "message"), left == 1 ? "remains" : "remain");
}

}  // namespace millrace::cli
