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

void finish_run(invocation& to) {
  to.chosen = action::run;
  run_request& request = to.running;
  finish_working(request.working, to.max_threads);
  check_input(request.input);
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
