#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <millrace/consumer.hpp>
#include <millrace/detail/queue_counter.hpp>
#include <millrace/queue.hpp>

#include "io/console_writer.hpp"
#include "io/signals.hpp"
#include "jobs/job_command.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/launcher.hpp"
#include "queue_access.hpp"
#include "worker/job_log.hpp"
#include "worker/staged_stop.hpp"
#include "worker/work_request.hpp"
#include "worker/worker_hooks.hpp"

namespace millrace::cli {

/// What `work` and `run` share: it wires a pool and a consumer to the user's program, to signals
/// and to reporting.
///
/// Thread safety: it belongs to the main thread, which must be the only one when it is made.
class worker {
 public:
  /// `request` must outlive it. `arguments` are main's.
  worker(const work_request& request, const queue_access& access, std::span<char* const> arguments);

  /// Calls `body` with signals taken for stops, and returns its exit status, or logs what it
  /// throws. Then it calls `close`, which is false if a thread is stuck, and waits for the console.
  /// If either fails, the process exits here.
  [[nodiscard]] int run(const std::function<int()>& body, const std::function<bool()>& close);

  /// For `body`. Runs jobs until the end or a stop, and logs the totals.
  consumer_stats consume(queue& source, detail::queue_counter& counter, const worker_hooks& hooks);

  [[nodiscard]] const job_command& command() const { return command_; }
  [[nodiscard]] const signal_watcher& signals() const { return signals_; }
  [[nodiscard]] console_writer& console() { return console_; }
  [[nodiscard]] const staged_stop& stop() const { return stop_; }

 private:
  [[nodiscard]] std::unique_ptr<job_executor> make_executor();
  [[nodiscard]] pool_options options_for_pool() const;

  const work_request& request_;
  std::size_t longest_body_;
  job_command command_;
  std::optional<job_log> log_;
  launcher launcher_;  // Before signals_, which starts the first thread.
  signal_watcher signals_;
  console_writer console_;
  staged_stop stop_;
};

}  // namespace millrace::cli
