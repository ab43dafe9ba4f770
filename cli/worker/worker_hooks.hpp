#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

#include <millrace/consumer.hpp>
#include <millrace/queue.hpp>

#include "io/whole_output.hpp"

namespace millrace::cli {

/// How many jobs there are in all, once that is known.
using job_total = std::function<std::optional<std::uint64_t>()>;

/// Where `work` and `run` differ. Those that are given a job's token are called on its thread, and
/// what they throw stops the worker.
struct worker_hooks {
  std::function<void()> on_start{};  ///< Optional.
  /// Optional. It takes over the output of a job that was held back.
  std::function<void(const message&, whole_output, const std::stop_token&)> take_output{};
  /// After each attempt, and before its message is settled.
  std::function<void(const message&, bool succeeded, const std::stop_token&)> after_attempt{};
  std::function<void(const message&, const settlement&)> on_failure{};
  job_total total{};  ///< Optional. Without it, progress is told from the queue's counts.
  /// How the deliveries ended, for the last lines of the log.
  std::function<std::string(const consumer_stats&)> outcomes_text{};
  std::stop_token stop{};  ///< Optional. It stops the worker as a first signal does.
};

}  // namespace millrace::cli
