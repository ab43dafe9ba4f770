#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "input/input_file.hpp"
#include "input/input_options.hpp"
#include "input/message_reader.hpp"
#include "io/signals.hpp"
#include "jobs/argument_template.hpp"
#include "run/backlog.hpp"
#include "run/input_queue.hpp"
#include "run/job_history.hpp"
#include "run/ordered_output.hpp"

namespace millrace::cli {

/// Reads the input on a thread of its own, and queues the jobs that need to run, as fast as the
/// backlog makes room. Bad input ends the input there, so that all before it still runs.
///
/// Thread safety: any thread may call the const members. One may call finish.
class feeder {
 public:
  /// All must outlive the feeder.
  struct parts {
    const input_file& input;
    const input_options& options;
    std::size_t longest_body;
    const signal_watcher& signals;
    const argument_template& arguments;
    job_history& history;
    backlog& unfinished;
    ordered_output* order;  ///< May be null.
    input_queue& jobs;
  };

  struct outcome {
    std::string error{};          ///< Unless empty, why it did not read to the end.
    std::uint64_t last_line = 0;  ///< Of the last message that it took.
  };

  explicit feeder(const parts& wired);

  /// Stops it, if it is still reading.
  [[nodiscard]] outcome finish();

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::uint64_t queued() const { return queued_; }
  [[nodiscard]] std::uint64_t done_before() const { return done_before_; }
  [[nodiscard]] std::uint64_t duplicates() const { return duplicates_; }

 private:
  void run(const std::stop_token& stop);
  void take(message&& next, input_place place, const std::stop_token& stop);
  void require_fields(const message& first, input_place place) const;
  void flush();

  const parts with_;
  std::vector<message> batch_;
  outcome outcome_;

  // Only thread_ writes them. The counts are final once the flag is set.
  std::atomic<std::uint64_t> queued_{0};
  std::atomic<std::uint64_t> done_before_{0};
  std::atomic<std::uint64_t> duplicates_{0};
  std::atomic<bool> has_ended_{false};

  std::jthread thread_;
};

}  // namespace millrace::cli
