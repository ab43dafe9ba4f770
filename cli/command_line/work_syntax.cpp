#include <algorithm>
#include <chrono>
#include <cmath>

#include <fmt/core.h>

#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;

constexpr unsigned most_threads = 10'000;
constexpr std::size_t default_max_threads = 64;
constexpr std::chrono::nanoseconds shortest_busy_delay = 10ms;

auto adding_statuses(std::set<int>& to) {
  return [&to](const argument& given) { to.merge(parse_exit_statuses(given)); };
}

// A wake-up loses time, which a rate makes up only as far as its burst allows.
rate_limit parse_worker_rate(const argument& given) {
  rate_limit rate = parse_rate(given);
  const auto worth = static_cast<double>(rate.starts.value_or(1)) * 10ms / rate.per.length();
  rate.burst = static_cast<std::size_t>(std::ceil(worth));
  return rate;
}

std::vector<option> worker_options(work_request& to, std::optional<std::size_t>& max_threads) {
  return {
      {.name = "--threads",
       .value = "N|auto",
       .summary = "The most jobs at once",
       .by_default = "the number of CPUs",
       .details = "With auto, it finds the number past which successes stop rising.",
       .choices = "auto",
       .set =
           [&](const argument& given) {
             to.adaptive = given.text == "auto";
             if (!to.adaptive) {
               to.threads = parse_number(given, 1, most_threads);
             }
           }},
      {.name = "--max-threads",
       .value = "N",
       .summary = "The ceiling for --threads auto",
       .by_default = std::to_string(default_max_threads),
       .set = storing_number(max_threads, 2, most_threads)},
      {.name = "--queue-capacity",
       .value = "N",
       .summary = "Messages to hold beyond those running",
       .details = "It is 0 for work. For run and for --persistent, it is about 20ms' worth of "
                  "jobs, and 512 at most.",
       .set = storing_number(to.queue_capacity, 0, 1'000'000)},
      {.name = "--rate",
       .value = "RATE",
       .summary = "The most starts in this worker, such as 50/s",
       .by_default = "no limit",
       .details = "Starts are evenly spaced. Above 100/s, up to 10ms' worth may start together. "
                  "For a rate that all workers share, see limit.",
       .set = storing(to.rate, parse_worker_rate)},
      {.name = "--max-attempts",
       .value = "N",
       .summary = "Attempts before a dead letter",
       .by_default = std::to_string(to.consuming.max_attempts),
       .set = storing_number(to.consuming.max_attempts, 1, 1'000'000'000)},
      {.name = "--backoff",
       .value = "TIME",
       .summary = "The first delay before a retry",
       .by_default = duration_text(to.consuming.backoff),
       .details = "It doubles with each attempt.",
       .set = storing_duration(to.consuming.backoff)},
      {.name = "--max-backoff",
       .value = "TIME",
       .summary = "Where the delay stops doubling",
       .by_default = duration_text(to.consuming.max_backoff),
       .set = storing_duration(to.consuming.max_backoff)},
      {.name = "--give-up-on",
       .value = "N,...",
       .summary = "Exit statuses that make a dead letter at once",
       .repeatable = true,
       .set = adding_statuses(to.jobs.statuses.give_up_on)},
      {.name = "--busy-on",
       .value = "N,...",
       .summary = "Exit statuses that mean \"busy\", and cost no attempt",
       .details = fmt::format("The message runs again after the first delay before a retry, and "
                              "the whole worker backs off. Once a message has been deferred {} "
                              "times, such a status is a failure like any other.",
                              to.consuming.max_deferrals),
       .repeatable = true,
       .set = adding_statuses(to.jobs.statuses.busy_on)},
      {.name = "--timeout",
       .value = "TIME",
       .summary = "The longest that a job may run",
       .by_default = "no limit",
       .details =
           "A job that runs for longer is ended, and the attempt counts as failed. Time that "
           "it waits for a slow reader of its output does not count. 0 means no limit.",
       .set =
           [&](const argument& given) {
             const interval limit = parse_duration(given);
             to.jobs.limits.timeout = limit == interval() ? interval::forever() : limit;
           }},
      {.name = "--linger",
       .value = "TIME",
       .summary = "Time for what a job leaves running",
       .by_default = duration_text(to.jobs.limits.linger),
       .details = "A process that is still reading a pipe, as in process substitution, gets at "
                  "least 30s. Those that have not finished by then are ended, with a warning.",
       .set = storing_duration(to.jobs.limits.linger)},
      {.name = "--grace",
       .value = "TIME",
       .summary = "Time for jobs to finish after a stop",
       .by_default = duration_text(to.consuming.grace),
       .set = storing_duration(to.consuming.grace)},
      {.name = "--kill-after",
       .value = "TIME",
       .summary = "Time from SIGTERM to SIGKILL",
       .by_default = duration_text(to.jobs.limits.kill_after),
       .details = "It applies whenever a job is ended.",
       .set = storing_duration(to.jobs.limits.kill_after)},
      {.name = "--until-empty",
       .summary = "End when nothing is ready, delayed or in flight",
       .details = "It warns if the queue had to be created, or if a stop leaves the batch "
                  "unfinished.",
       .set = assigning(to.consuming.until_empty, true)},
      {.name = "--metrics",
       .value = "HOST:PORT",
       .summary = "Serve Prometheus metrics there",
       .details = "They are at /metrics, with no authentication.",
       .set = [&](const argument& given) { to.metrics_address = parse_listening_address(given); }},
  };
}

interval parse_lease(const argument& given) {
  const interval lease = parse_duration(given);
  if (lease.length() < 1s || lease.length() > 24h) {
    throw usage_error(
        fmt::format("{}: expected a time from 1s to 1d, not \"{}\"", given.option, given.text));
  }
  return lease;
}

// It is not among the options that run borrows, since run has no server.
option lease_option(invocation& to) {
  return {.name = "--lease",
          .value = "TIME",
          .summary = "PostgreSQL: time until a silent worker loses its messages",
          .by_default = duration_text(to.access.options.lease),
          .details =
              "It is from 1s to 1d. It applies to a worker that is frozen or cut off, and "
              "does not limit how long a job runs.",
          .set = storing(to.lease, parse_lease)};
}

void finish_work(invocation& to) {
  to.chosen = action::work;
  work_request& request = to.working;
  finish_working(request, to.max_threads);
  if (!request.persistent) {
    request.queue_capacity = request.queue_capacity.value_or(0);
  }
  if (to.access.is_broker() &&
      argument_template(request.command, request.templates).uses(argument_template::value::seq)) {
    throw usage_error(
        "{seq}: a broker does not number its messages; a queue file does, as does PostgreSQL");
  }
  if (to.lease) {
    if (!to.access.is_postgres()) {
      throw usage_error("--lease: only a queue in PostgreSQL has one");
    }
    to.access.options.lease = *to.lease;
  }
  require_another_file({"--job-log", request.job_log}, to.access.address, "the queue");
}

}  // namespace

std::vector<option> work_syntax(work_request& to, std::optional<std::size_t>& max_threads) {
  return joined({worker_options(to, max_threads), job_syntax(to)});
}

void finish_working(work_request& request, std::optional<std::size_t> max_threads) {
  if (request.command.empty()) {
    throw usage_error("a command is required, after --");
  }
  if (request.adaptive) {
    request.threads = max_threads.value_or(default_max_threads);
  } else if (max_threads) {
    throw usage_error("--max-threads: it goes with --threads auto");
  }
  if (request.persistent) {
    request.templates = {.placeholder = ""};
  }
  exit_statuses& statuses = request.jobs.statuses;
  for (const int status : statuses.busy_on) {
    if (statuses.give_up_on.contains(status)) {
      throw usage_error(fmt::format("--busy-on: exit status {} is also in --give-up-on", status));
    }
  }
  statuses.busy_delay = std::max(request.consuming.backoff.length(), shortest_busy_delay);
}

command work_command(invocation& to) {
  return {.name = "work",
          .text = help::work,
          .takes_queue = true,
          .options = joined({work_syntax(to.working, to.max_threads), {lease_option(to)}}),
          .program = &to.working.command,
          .finish = [&] { finish_work(to); }};
}

}  // namespace millrace::cli
