#include "worker/work_log.hpp"

#include <cstddef>
#include <cstdint>
#include <utility>

#include <fmt/core.h>

#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {

std::string body_excerpt(const message& job) {
  constexpr std::size_t most_of_a_body = 80;
  return excerpt(job.body, most_of_a_body);
}

std::string message_name(const message& job) {
  return fmt::format("message {} ({})", printable(job.id), body_excerpt(job));
}

// Only a reason's first line is logged. The rest is the job's standard error, which has been shown.
void failure_log::operator()(const message& job, const settlement& end) {
  if (end.deferred) {
    return log_deferral(job, end);
  }
  const std::string what = fmt::format("{} failed on attempt {}: {}", name_of_(job), job.attempt,
                                       first_line(end.reason));
  if (end.outcome == verdict::retry) {
    log::warn(fmt::format("{}; next attempt in {}", what, duration_text(end.delay)));
  } else {
    log::error(what + last_words_);
  }
}

void failure_log::log_deferral(const message& job, const settlement& end) {
  const auto now = std::chrono::steady_clock::now();
  if (now < quiet_until_) {
    ++unlogged_;
    return;
  }
  quiet_until_ = now + std::chrono::seconds(10);
  const std::uint64_t others = std::exchange(unlogged_, 0);
  log::warn(fmt::format("{} is deferred for {}, as the downstream is busy: {}{}", name_of_(job),
                        duration_text(end.delay), first_line(end.reason),
                        others == 0 ? ""
                                    : fmt::format("; {} since the last such line",
                                                  counted(others, "other deferral"))));
}

std::string rare_outcomes_text(const consumer_stats& stats) {
  return (stats.deferred > 0 ? fmt::format(", {} deferred", stats.deferred) : "") +
         (stats.cancelled > 0 ? fmt::format(", {} cancelled", stats.cancelled) : "");
}

std::string deliveries_text(const consumer_stats& stats) {
  return fmt::format("{} done, {} retried, {} dead, {} given back{}", stats.done, stats.retried,
                     stats.dead, stats.given_back, rare_outcomes_text(stats));
}

void log_totals(const std::string& outcomes, const consumer_stats& stats,
                std::chrono::duration<double> elapsed, const load_monitor& monitor) {
  log::info(fmt::format("{} in {} ({})", outcomes, duration_text(elapsed),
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
