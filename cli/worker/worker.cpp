#include "worker/worker.hpp"

#include <bit>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <stop_token>

#include <millrace/adaptive_threads.hpp>
#include <millrace/diagnosis.hpp>

#include "commands.hpp"
#include "handlers/persistent_executor.hpp"
#include "io/log.hpp"
#include "jobs/process_executor.hpp"
#include "jobs/template_hints.hpp"
#include "password.hpp"
#include "worker/job_handler.hpp"
#include "worker/metrics.hpp"
#include "worker/prefetch_tuner.hpp"
#include "worker/progress.hpp"
#include "worker/work_log.hpp"

namespace millrace::cli {
namespace {

using clock = std::chrono::steady_clock;

std::optional<job_log> log_at(const std::string& path) {
  return path.empty() ? std::nullopt : std::make_optional<job_log>(path);
}

consumer_options with_failure_hook(consumer_options options, const worker_hooks& hooks) {
  options.on_failure = hooks.on_failure;
  return options;
}

}  // namespace

worker::worker(const work_request& request, const queue_access& access,
               std::span<char* const> arguments)
    : request_(request),
      longest_body_(access.options.max_message_size),
      command_(request.command, delimited_passwords_in(access.address), request.templates),
      log_(log_at(request.job_log)),
      launcher_(request.threads, arguments),
      stop_(request.consuming.grace) {
  if (!request.persistent) {
    warn_of_false_templates(request.command, request.templates);
  }
}

int worker::run(const std::function<int()>& body, const std::function<bool()>& close) {
  log::add_timestamps();
  int status = exit_error;
  const auto responding = signals_.respond(stop_.response());
  try {
    status = body();
  } catch (const std::exception& error) {
    log::error(without_password(error.what()));
  }
  const bool closed = close();
  // A thread that waits for a reader or for a server can be neither woken nor joined.
  if (!console_.flush(stop_.graceful()) || !closed) {
    std::_Exit(status);
  }
  return status;
}

consumer_stats worker::consume(queue& source, detail::queue_counter& counter,
                               const worker_hooks& hooks) {
  const std::unique_ptr<job_executor> executor = make_executor();
  job_handler handler(*executor, command_.program(), console_, log_, hooks);
  thread_pool pool(options_for_pool());
  prefetch_tuner prefetch([&] {
    // A power of two, since an adaptive pool's size changes often, and a broker's window should
    // not.
    return request_.adaptive ? std::bit_ceil(pool.stats().max_threads) : request_.threads;
  });
  std::optional<adaptive_threads> adaptive;
  if (request_.adaptive) {
    adaptive.emplace(pool);
  }
  const load_monitor monitor(pool, {.window = interval::forever(),
                                    .outside_cpu_time = [&] { return executor->cpu_time(); }});
  const auto handle = [&](const message& job, const std::stop_token& stop) {
    const auto start = clock::now();
    const job_report report = handler.attempt(job, stop);
    if (const auto now = clock::now(); !request_.queue_capacity) {
      prefetch.record(now - start, now,
                      [&](std::size_t messages) { pool.resize({.queue_capacity = messages}); });
    }
    throw_unless_done(report);
  };
  consumer jobs(pool, source, handle, with_failure_hook(request_.consuming, hooks));
  const std::stop_callback on_request(hooks.stop, [&] { jobs.stop(); });
  const std::stop_callback on_second_signal(stop_.immediate(), [&] { jobs.stop_now(); });
  std::optional<metrics_server> metrics;
  if (!request_.metrics_address.empty()) {
    metrics.emplace(request_.metrics_address, pool, jobs, counter);
  }

  if (hooks.on_start) {
    hooks.on_start();
  }
  const auto start = clock::now();
  const auto log_the_end = [&] {
    log_totals(hooks.outcomes_text(jobs.stats()), jobs.stats(), clock::now() - start, monitor);
  };
  try {
    std::optional<progress_reporter> progress;
    if (!log::is_quiet()) {
      progress.emplace(jobs, counter, console_, hooks.total);
    }
    jobs.run(stop_.graceful());
  } catch (...) {
    log_the_end();
    throw;
  }
  log_the_end();
  return jobs.stats();
}

std::unique_ptr<job_executor> worker::make_executor() {
  if (request_.persistent) {
    return std::make_unique<persistent_executor>(command_, launcher_, console_, request_.jobs,
                                                 request_.rate, stop_);
  }
  return std::make_unique<process_executor>(command_, launcher_, console_, request_.jobs);
}

pool_options worker::options_for_pool() const {
  // The tuner goes by short jobs, and the next messages may be large.
  const std::size_t bytes_to_hold = (request_.threads * longest_body_) + prefetch_tuner::most_bytes;
  return {.name = "job",
          .core_threads = 1,
          .max_threads = request_.threads,
          .queue_capacity = request_.queue_capacity.value_or(0),
          .byte_budget = request_.queue_capacity ? unbounded : bytes_to_hold,
          .rate = request_.rate};
}

}  // namespace millrace::cli
