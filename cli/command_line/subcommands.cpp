#include "command_line/subcommands.hpp"

#include <utility>

#include <fmt/core.h>

#include "command_line/help.hpp"
#include "command_line/values.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

constexpr unsigned most_threads = 10'000;
constexpr std::size_t default_max_threads = 64;

template <class Value>
auto assigning(Value& to, Value value) {
  return [&to, value](const auto&... /*given*/) { to = value; };
}

auto storing_text(std::string& to) {
  return [&to](const argument& given) { to = given.text; };
}

auto storing_duration(interval& to) {
  return [&to](const argument& given) { to = parse_duration(given); };
}

auto storing_number(auto& to, unsigned least, unsigned most) {
  return [&to, least, most](const argument& given) { to = parse_number(given, least, most); };
}

std::vector<option> common_options(invocation& to) {
  queue_options& queue = to.access.options;
  const std::string heading = "Queue options";
  return {
      {.name = "QUEUE",
       .summary = "A file, or a broker's address",
       .required = true,
       .set = storing_text(to.access.address)},
      {.name = "--quiet",
       .short_name = "-q",
       .summary = "Report only warnings and errors",
       .set = assigning(to.quiet, true)},
      {.name = "--max-message-size",
       .value = "SIZE",
       .summary = "The longest body allowed",
       .by_default = fmt::format("{}MiB", queue.max_message_size >> 20U),
       .details = "It is 512MiB at most. A longer body is refused by push, and made a dead letter "
                  "by work.",
       .heading = heading,
       .set = [&](const argument& given) { queue.max_message_size = parse_size(given); }},
      {.name = "--no-sync",
       .summary = "Faster file queue; a power cut may undo changes",
       .details = "A commit does not wait for the disk. Only the latest changes are at risk, and a "
                  "killed process still loses nothing.",
       .heading = heading,
       .set = assigning(queue.sync, false)},
      {.name = "--password-file",
       .value = "FILE",
       .summary = "Holds the broker's password",
       .details = "The password is the first line of FILE.",
       .heading = heading,
       .set = storing_text(to.access.password_file)},
      {.name = "--ca-file",
       .value = "FILE",
       .summary = "The authorities to trust for TLS, as PEM",
       .details = "They take the place of the system's.",
       .heading = heading,
       .set = storing_text(queue.ca_file)},
  };
}

std::vector<option> push_options(push_request& to) {
  return {
      {.name = "FILE",
       .summary = "What to read",
       .by_default = "standard input",
       .set = storing_text(to.file)},
      {.name = "--null",
       .short_name = "-0",
       .summary = "Messages end with NUL, and are kept exactly",
       .set = assigning(to.division, framing::null)},
      {.name = "--whole",
       .summary = "All of the input is one message",
       .details = "It is kept exactly.",
       .excludes = "--null",
       .set = assigning(to.division, framing::whole)},
      {.name = "--header",
       .value = "NAME=VALUE",
       .summary = "A header for each message; may be repeated",
       .repeatable = true,
       .set =
           [&](const argument& given) {
             auto [name, value] = parse_header(given);
             to.headers[name] = std::move(value);
           }},
  };
}

std::vector<option> work_options(work_request& to, std::optional<std::size_t>& max_threads) {
  return {
      {.name = "--threads",
       .value = "N|auto",
       .summary = "The most jobs at once",
       .by_default = "the number of CPUs",
       .details = "With auto, it finds the number past which throughput stops rising.",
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
       .by_default = std::to_string(to.queue_capacity),
       .set = storing_number(to.queue_capacity, 0, 1'000'000)},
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
             to.limits.timeout = limit == interval() ? interval::forever() : limit;
           }},
      {.name = "--linger",
       .value = "TIME",
       .summary = "Time for what a job leaves running",
       .by_default = duration_text(to.limits.linger),
       .details = "A process that is still reading a pipe, as in process substitution, gets at "
                  "least 30s. Those that have not finished by then are ended, with a warning.",
       .set = storing_duration(to.limits.linger)},
      {.name = "--grace",
       .value = "TIME",
       .summary = "Time for jobs to finish after a stop",
       .by_default = duration_text(to.consuming.grace),
       .set = storing_duration(to.consuming.grace)},
      {.name = "--kill-after",
       .value = "TIME",
       .summary = "Time from SIGTERM to SIGKILL",
       .by_default = duration_text(to.limits.kill_after),
       .details = "It applies whenever a job is ended.",
       .set = storing_duration(to.limits.kill_after)},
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

void finish_work(invocation& to) {
  to.chosen = action::work;
  if (to.working.command.empty()) {
    throw usage_error("a command is required, after --");
  }
  if (to.working.adaptive) {
    to.working.threads = to.max_threads.value_or(default_max_threads);
  } else if (to.max_threads) {
    throw usage_error("--max-threads: it goes with --threads auto");
  }
}

std::vector<option> status_options(bool& as_json) {
  return {
      {.name = "--json",
       .summary = "Print one JSON object",
       .details = "Its keys are ready, in_flight, delayed and dead.",
       .set = assigning(as_json, true)},
  };
}

std::vector<option> list_options(dead_format& to) {
  return {
      {.name = "--null",
       .short_name = "-0",
       .summary = "Print only the exact bodies, each ended by NUL",
       .set = assigning(to, dead_format::bodies)},
      {.name = "--json",
       .summary = "Print a JSON array",
       .details = "Its objects have the keys id, attempts, reason, headers and body. A body that "
                  "is not UTF-8 is also given exactly, as body_hex.",
       .excludes = "--null",
       .set = assigning(to, dead_format::json)},
  };
}

std::vector<command> dead_subcommands(invocation& to) {
  return {
      {.name = "list",
       .text = help::dead_list,
       .takes_queue = true,
       .options = list_options(to.listing),
       .finish = assigning(to.chosen, action::list_dead)},
      {.name = "retry",
       .text = help::dead_retry,
       .takes_queue = true,
       .finish = assigning(to.chosen, action::retry_dead)},
      {.name = "purge",
       .text = help::dead_purge,
       .takes_queue = true,
       .finish = assigning(to.chosen, action::purge_dead)},
  };
}

std::vector<command> subcommands(invocation& to) {
  return {
      {.name = "push",
       .text = help::push,
       .takes_queue = true,
       .options = push_options(to.pushing),
       .finish = assigning(to.chosen, action::push)},
      {.name = "work",
       .text = help::work,
       .takes_queue = true,
       .options = work_options(to.working, to.max_threads),
       .program = &to.working.command,
       .finish = [&] { finish_work(to); }},
      {.name = "status",
       .text = help::status,
       .takes_queue = true,
       .options = status_options(to.status_as_json),
       .finish = assigning(to.chosen, action::status)},
      {.name = "dead", .text = help::dead, .subcommands = dead_subcommands(to)},
      {.name = "demo", .text = help::demo, .finish = assigning(to.chosen, action::demo)},
  };
}

}  // namespace

syntax millrace_syntax(invocation& to) {
  return {.common_options = common_options(to),
          .root = {.name = "millrace", .text = help::overview, .subcommands = subcommands(to)}};
}

}  // namespace millrace::cli
