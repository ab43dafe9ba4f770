#include <chrono>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>

#include <fmt/core.h>

#include <millrace/adaptive_threads.hpp>
#include <millrace/diagnosis.hpp>

#include "commands.hpp"
#include "io/console_writer.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/process_executor.hpp"
#include "metrics.hpp"
#include "progress.hpp"
#include "queue_counter.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds time_for_the_last_count{750};

// The password with the marks around it, so that USER=guest survives the password "guest".
std::string secret_in(std::string_view address) {
  const std::string_view password = password_in(address);
  return password.empty() ? "" : fmt::format(":{}@", password);
}

consumer_options with_failure_log(consumer_options options) {
  options.on_failure = [](const message& job, const settlement& end) {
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
  };
  return options;
}

/// What signals have asked for so far.
struct stop_requests {
  std::stop_source graceful;
  std::stop_source immediate;
};

signal_watcher::response stopping_in_stages(stop_requests& stop, interval grace) {
  return [&stop, grace](int /*signal*/, int count) {
    if (count == 1) {
      stop.graceful.request_stop();
      log::info(fmt::format("stopping: running jobs have {} to finish; Ctrl-C ends them now",
                            duration_text(grace)));
    } else {
      stop.immediate.request_stop();
      log::info("ending the running jobs; their messages go back to the queue");
    }
  };
}

void summarise(const consumer_stats& stats, std::chrono::duration<double> elapsed,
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

/// One run of `work`.
///
/// Thread safety: it belongs to the main thread, which must be the only one when it is made.
class work_run {
 public:
  work_run(const queue_access& access, const work_request& request, own_arguments arguments)
      : request_(request),
        queue_name_(without_password(access.address)),
        command_(request.command, secret_in(access.address)),
        launcher_(request.threads, arguments),
        source_(request.consuming.until_empty ? access.open_expecting_messages() : access.open()) {}

  int run() {
    log::add_timestamps();
    int status = exit_error;
    const auto responding = signals_.respond(stopping_in_stages(stop_, request_.consuming.grace));
    try {
      status = conclude(consume());
    } catch (const std::exception& error) {
      log::error(without_password(error.what()));
    }
    const bool closed = close_queue();
    // A thread that waits for a reader or for a broker can be neither woken nor joined.
    if (!console_.flush(stop_.graceful.get_token()) || !closed) {
      std::_Exit(status);
    }
    return status;
  }

 private:
  std::unique_ptr<job_executor> make_executor() {
    return std::make_unique<process_executor>(command_, launcher_, console_, request_.limits);
  }

  consumer_stats consume() {
    const std::unique_ptr<job_executor> executor = make_executor();
    thread_pool pool({.name = "job",
                      .core_threads = 1,
                      .max_threads = request_.threads,
                      .queue_capacity = request_.queue_capacity});
    std::optional<adaptive_threads> adaptive;
    if (request_.adaptive) {
      adaptive.emplace(pool);
    }
    const load_monitor monitor(pool, {.window = interval::forever(),
                                      .outside_cpu_time = [&] { return executor->cpu_time(); }});
    consumer worker(
        pool, *source_,
        [&](const message& job, const std::stop_token& stop) { executor->execute(job, stop); },
        with_failure_log(request_.consuming));
    const std::stop_callback on_second_signal(stop_.immediate.get_token(),
                                              [&] { worker.stop_now(); });
    std::optional<metrics_server> metrics;
    if (!request_.metrics_address.empty()) {
      metrics.emplace(request_.metrics_address, pool, worker);
    }

    log::info(fmt::format("working on {} with up to {} at once", queue_name_,
                          counted(request_.threads, "job")));
    const auto start = clock::now();
    try {
      std::optional<progress_reporter> progress;
      if (!log::is_quiet()) {
        progress.emplace(worker, counter_, console_);
      }
      worker.run(stop_.graceful.get_token());
    } catch (...) {
      summarise(worker.stats(), clock::now() - start, monitor);
      throw;
    }
    summarise(worker.stats(), clock::now() - start, monitor);
    return worker.stats();
  }

  // False if a count is stuck in it. After a stop, the last count has had its time already.
  bool close_queue() {
    if (!counter_.wait_until_idle(stop_.graceful.stop_requested() ? interval()
                                                                  : time_for_the_last_count)) {
      return false;
    }
    source_.reset();
    return true;
  }

  int conclude(const consumer_stats& stats) {
    // A stop exits 0, so under --quiet nothing else would show that a batch is unfinished.
    if (stop_.graceful.stop_requested() && (request_.consuming.until_empty || !log::is_quiet())) {
      const auto say = request_.consuming.until_empty ? log::warn : log::info;
      say("stopped; " + remaining_text(counter_.count(time_for_the_last_count)));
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
  queue_counter counter_{*source_};
  console_writer console_;
  stop_requests stop_;
};

}  // namespace

int work(const queue_access& access, const work_request& request, own_arguments arguments) {
  return work_run(access, request, arguments).run();
}

}  // namespace millrace::cli
