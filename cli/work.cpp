#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>

#include <fmt/core.h>

#include <millrace/adaptive_threads.hpp>
#include <millrace/detail/queue_counter.hpp>
#include <millrace/diagnosis.hpp>

#include "commands.hpp"
#include "io/console_writer.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/process_executor.hpp"
#include "worker/metrics.hpp"
#include "password.hpp"
#include "worker/progress.hpp"
#include "worker/staged_stop.hpp"
#include "text.hpp"
#include "worker/work_log.hpp"

namespace millrace::cli {
namespace {

using clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds time_for_the_last_count{750};

consumer_options with_failure_log(consumer_options options) {
  options.on_failure = failure_log();
  return options;
}

bool is_cancelled(queue& source, const message& job) {
  try {
    return source.admin().show(job.id).cancelled;
  } catch (const queue_error&) {
    return false;  // It can't cancel, or it has failed, which the consumer reports.
  }
}

/// One run of `work`.
///
/// Thread safety: it belongs to the main thread, which must be the only one when it is made.
class work_run {
 public:
  work_run(const queue_access& access, const work_request& request, own_arguments arguments)
      : request_(request),
        queue_name_(without_password(access.address)),
        command_(request.command, delimited_password_in(access.address)),
        launcher_(request.threads, arguments),
        source_(request.consuming.until_empty ? access.open_expecting_messages() : access.open()) {}

  int run() {
    log::add_timestamps();
    int status = exit_error;
    const auto responding = signals_.respond(stop_.response(request_.consuming.grace));
    try {
      status = conclude(consume());
    } catch (const std::exception& error) {
      log::error(without_password(error.what()));
    }
    const bool closed = close_queue();
    // A thread that waits for a reader or for a broker can be neither woken nor joined.
    if (!console_.flush(stop_.graceful()) || !closed) {
      std::_Exit(status);
    }
    return status;
  }

 private:
  std::unique_ptr<job_executor> make_executor() {
    return std::make_unique<process_executor>(command_, launcher_, console_, request_.limits,
                                              request_.statuses);
  }

  void handle(job_executor& executor, const message& job, const std::stop_token& stop) {
    try {
      executor.execute(job, stop);
    } catch (...) {
      log_if_cancelled(job, stop);
      throw;
    }
    log_if_cancelled(job, stop);
  }

  // A worker that fails interrupts its jobs too, so only the queue knows. It is not asked during a
  // stop, which nothing may delay.
  void log_if_cancelled(const message& job, const std::stop_token& stop) {
    if (stop.stop_requested() && !stop_.has_begun() && is_cancelled(*source_, job)) {
      log_cancellation(job);
    }
  }

  consumer_stats consume() {
    const std::unique_ptr<job_executor> executor = make_executor();
    thread_pool pool({.name = "job",
                      .core_threads = 1,
                      .max_threads = request_.threads,
                      .queue_capacity = request_.queue_capacity,
                      .rate = request_.rate});
    std::optional<adaptive_threads> adaptive;
    if (request_.adaptive) {
      adaptive.emplace(pool);
    }
    const load_monitor monitor(pool, {.window = interval::forever(),
                                      .outside_cpu_time = [&] { return executor->cpu_time(); }});
    consumer worker(
        pool, *source_,
        [&](const message& job, const std::stop_token& stop) { handle(*executor, job, stop); },
        with_failure_log(request_.consuming));
    const std::stop_callback on_second_signal(stop_.immediate(), [&] { worker.stop_now(); });
    std::optional<metrics_server> metrics;
    if (!request_.metrics_address.empty()) {
      metrics.emplace(request_.metrics_address, pool, worker, counter_);
    }

    log::info(fmt::format("working on {} with up to {} at once{}", queue_name_,
                          counted(request_.threads, "job"),
                          request_.rate.starts ? ", at " + rate_text(request_.rate) : ""));
    const auto start = clock::now();
    try {
      std::optional<progress_reporter> progress;
      if (!log::is_quiet()) {
        progress.emplace(worker, counter_, console_);
      }
      worker.run(stop_.graceful());
    } catch (...) {
      log_totals(worker.stats(), clock::now() - start, monitor);
      throw;
    }
    log_totals(worker.stats(), clock::now() - start, monitor);
    return worker.stats();
  }

  // False if a count is stuck in it. After a stop, the last count has had its time already.
  bool close_queue() {
    if (!counter_.wait_until_idle(stop_.has_begun() ? interval() : time_for_the_last_count)) {
      return false;
    }
    source_.reset();
    return true;
  }

  int conclude(const consumer_stats& stats) {
    // A stop exits 0, so under --quiet nothing else would show that a batch is unfinished.
    if (stop_.has_begun() && (request_.consuming.until_empty || !log::is_quiet())) {
      const auto say = request_.consuming.until_empty ? log::warn : log::info;
      say("stopped; " + remaining_text(counter_.read(time_for_the_last_count).counts));
    }
    if (stats.dead == 0) {
      return exit_success;
    }
    log::warn(fmt::format("made {}; see: millrace dead list {}", counted(stats.dead, "dead letter"),
                          queue_name_));
    return exit_failed_jobs;
  }

  const work_request& request_;
  std::string queue_name_;
  job_command command_;
  launcher launcher_;  // Before signals_, which starts the first thread.
  signal_watcher signals_;
  std::unique_ptr<queue> source_;
  detail::queue_counter counter_{*source_};
  console_writer console_;
  staged_stop stop_;
};

}  // namespace

int work(const queue_access& access, const work_request& request, own_arguments arguments) {
  return work_run(access, request, arguments).run();
}

}  // namespace millrace::cli
