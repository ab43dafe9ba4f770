#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>

#include "io/console_writer.hpp"
#include "io/whole_output.hpp"
#include "run/backlog.hpp"
#include "run/output_store.hpp"
#include "worker/staged_stop.hpp"

namespace millrace::cli {

/// Writes jobs' output in the order of the input, from a thread of its own.
///
/// Invariant: a job waits for the reader, but never for an earlier job, which may need its thread.
///
/// Thread safety: every member may be called from any thread, and close once, when no job runs.
class ordered_output {
 public:
  /// Told of each job that has finished, once its output is written. What it throws is a failure.
  using written_callback = std::function<void(job_number number, bool succeeded)>;

  ordered_output(console_writer& console, written_callback on_written);

  /// Before the job can start, and in order.
  void expect(job_number number);

  /// Takes the output of an attempt. If memory is short only because the reader is behind, it waits
  /// for that or for a stop. Throws std::system_error if it can't keep it.
  void add(job_number number, whole_output output, const std::stop_token& stop);

  /// No attempt will follow.
  void finish(job_number number, bool succeeded);

  /// Fires if it can write no more.
  [[nodiscard]] std::stop_token failed() const { return failed_.get_token(); }

  /// Writes the rest, passing over jobs that did not finish, for as long as `stop` allows. Throws
  /// what it failed with.
  void close(const staged_stop& stop);

 private:
  enum class state { unfinished, succeeded, failed };

  struct entry {
    whole_output output;
    state reached = state::unfinished;
  };

  // These two require mutex_.
  [[nodiscard]] bool can_write() const;
  [[nodiscard]] bool is_over() const { return jobs_.empty() || failure_; }

  void run(const std::stop_token& stop);
  [[nodiscard]] bool write(job_number number, const entry& job, const std::stop_token& stop);

  console_writer& console_;
  const written_callback on_written_;
  output_store store_;
  std::stop_source failed_;

  std::mutex mutex_;  // Guards the next three. The first entry is thread_'s while can_write.
  std::map<job_number, entry> jobs_;
  bool is_closing_ = false;
  std::exception_ptr failure_;
  std::condition_variable_any changed_;

  std::jthread thread_;
};

}  // namespace millrace::cli
