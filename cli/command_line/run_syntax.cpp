#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

std::vector<option> borrowed(std::vector<option> options, const std::string& heading) {
  for (option& each : options) {
    each.is_borrowed = !each.is_positional();
    each.heading = each.is_borrowed ? heading : "";
  }
  return options;
}

std::vector<option> own_options(run_request& to) {
  return {
      {.name = "--state",
       .value = "FILE",
       .summary = "Record successes there, and skip those that it has",
       .details = "The same command again runs only what has not succeeded, however the input has "
                  "grown or been reordered. A file that was made for another command is refused.",
       .set = storing(to.state, parse_nonempty)},
      {.name = "--keep-order",
       .short_name = "-k",
       .summary = "Print output in the order of the input",
       .set = assigning(to.keep_order, true)},
  };
}

void check_templates(const run_request& request) {
  using value = argument_template::value;
  const argument_template arguments(request.working.command, request.working.templates);
  if (request.input.has_records() &&
      std::ranges::any_of(std::array{value::dir, value::name, value::stem, value::ext},
                          [&](value part) { return arguments.uses(part); })) {
    throw usage_error(
        "{dir}, {name}, {stem} and {ext} are parts of a path, and a record is none; write "
        "{field.NAME} for a field, or give --no-template");
  }
  if (!request.state.empty() && request.input.unique_field && arguments.uses(value::seq)) {
    throw usage_error(
        "{seq}: with --state and --unique-field, a new job could get the number of an old one; "
        "use the field in its place");
  }
}

// The input is read only as there is room, so a delay from each reading would be waited many times.
void count_delay_from_now(message& model) {
  if (model.delay != interval()) {
    model.at = std::chrono::system_clock::now() + std::exchange(model.delay, {}).length();
  }
}

void finish_run(invocation& to) {
  to.chosen = action::run;
  run_request& request = to.running;
  finish_working(request.working, to.max_threads);
  check_input(request.input);
  check_templates(request);
  count_delay_from_now(request.input.model);
  if (!request.state.empty() && request.input.from_line > 1) {
    throw usage_error("--from-line: leave it out, since --state passes over what has succeeded");
  }
  if (request.keep_order && request.working.persistent) {
    throw usage_error("--keep-order: a handler under --persistent has no output to put in order");
  }
  if (request.keep_order && request.working.jobs.output != grouping::jobs) {
    throw usage_error("--keep-order: it prints whole jobs, and so can't go with --no-group");
  }
  const std::string input = request.input.file == "-" ? "/dev/stdin" : request.input.file;
  require_another_file({"--job-log", request.working.job_log}, input, "the input");
  require_another_file({"--job-log", request.working.job_log}, request.state, "the state file");
  require_another_file({"--state", request.state}, input, "the input");
}

}  // namespace

command run_command(invocation& to) {
  return {.name = "run",
          .text = help::run,
          .options = joined(
              {own_options(to.running), borrowed(local_options(to), "Common options"),
               borrowed(input_syntax(to.running.input), "Options of push"),
               borrowed(work_syntax(to.running.working, to.max_threads), "Options of work")}),
          .program = &to.running.working.command,
          .finish = [&] { finish_run(to); }};
}

}  // namespace millrace::cli
