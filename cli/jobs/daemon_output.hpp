#pragma once

#include <cstddef>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>

#include "jobs/job_output.hpp"

namespace millrace::cli {

/// Looks after the pipes of finished jobs that a daemon still holds. Closing them would kill it by
/// SIGPIPE, and leaving them unread would block it.
///
/// What comes through is passed on, for a bounded number of jobs and while this object lives.
/// Otherwise it is discarded, with a warning, by a `cat` that ends when the daemon does.
///
/// Thread safety: any thread may call adopt.
class daemon_output {
 public:
  /// It opens no more than `spare_files`.
  explicit daemon_output(std::size_t spare_files);

  /// Waits a second at most for the newest daemon to finish.
  ~daemon_output();

  daemon_output(const daemon_output&) = delete;
  daemon_output& operator=(const daemon_output&) = delete;

  /// Takes the output of a job that has ended, which in most cases has ended too. After a stop,
  /// nothing more is passed on.
  void adopt(std::unique_ptr<job_output> output, const std::stop_token& stop);

 private:
  [[nodiscard]] bool start_relaying(const std::shared_ptr<job_output>& output);

  std::size_t most_relayed_;
  std::stop_source stop_;

  std::mutex mutex_;  // Guards the rest.
  job_output::clock::time_point last_started_;
  std::list<std::future<void>> relaying_;
};

}  // namespace millrace::cli
