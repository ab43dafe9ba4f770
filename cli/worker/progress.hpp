#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include <millrace/consumer.hpp>
#include <millrace/detail/queue_counter.hpp>

#include "io/console_writer.hpp"
#include "worker/worker_hooks.hpp"

namespace millrace::cli {

/// Words a worker's progress, with a rate that looks back about half a minute.
///
/// Thread safety: one thread at a time.
class progress_meter {
 public:
  using clock = std::chrono::steady_clock;

  explicit progress_meter(clock::time_point start) : samples_{{.time = start, .finished = 0}} {}

  /// `waiting` is empty where the queue can't tell.
  [[nodiscard]] std::string line(const consumer_stats& stats, std::optional<std::uint64_t> waiting,
                                 clock::time_point now);

  /// The same for a batch, whose `total` is empty until it is known.
  [[nodiscard]] std::string batch_line(const consumer_stats& stats,
                                       std::optional<std::uint64_t> total, clock::time_point now);

 private:
  struct sample {
    clock::time_point time;
    std::uint64_t finished;
  };

  std::deque<sample> samples_;
};

/// While it lives, shows a worker's progress: as a live line on a terminal, and otherwise as a log
/// line every ten seconds in which a job ended. It logs when it finds the queue paused or resumed.
/// What it is given must outlive it.
///
/// Thread safety: it has no members to call.
class progress_reporter {
 public:
  progress_reporter(const consumer& worker, detail::queue_counter& counter, console_writer& console,
                    job_total total);

 private:
  void run(const std::stop_token& stop);
  [[nodiscard]] std::string next_line(progress_meter& meter, const consumer_stats& stats,
                                      const std::stop_token& stop);
  void recount(const std::stop_token& stop);

  const consumer& worker_;
  detail::queue_counter& counter_;
  console_writer& console_;
  job_total total_;
  std::optional<std::uint64_t> waiting_;
  bool paused_ = false;
  progress_meter::clock::time_point next_count_;
  std::jthread thread_;
};

}  // namespace millrace::cli
