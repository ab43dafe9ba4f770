#include <string>
#include <vector>

#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {

std::vector<option> job_syntax(work_request& to) {
  const std::string persistent = "--persistent";
  return {
      {.name = persistent,
       .summary = "Keep a handler for each thread, and speak JSON lines",
       .details =
           R"(It reads an object with id, attempt, headers, key and body from each line of its )"
           R"(standard input. It answers each with one line, which it must flush: )"
           R"({"result":"done"}, {"result":"retry","reason":"..."}, )"
           R"({"result":"dead","reason":"..."} or {"result":"busy","after":2.5}. A body that is )"
           R"(not UTF-8 is also given exactly, as body_hex.)",
       .set = assigning(to.persistent, true)},
      {.name = "--template",
       .summary = "Replace {dir} {name} {stem} {ext} {seq} {field.NAME}",
       .details = "They are the parts of the body as a path, its number, and a field of the record "
                  "that it is. Other braces are left as they are.",
       .excludes = {persistent},
       .set = assigning(to.templates.named, true)},
      {.name = "--no-template",
       .summary = "Replace only {}",
       .excludes = {"--template"},
       .set = assigning(to.templates.named, false)},
      {.name = "--replace",
       .short_name = "-I",
       .value = "TEXT",
       .summary = "What stands for the body, in place of {}",
       .excludes = {persistent},
       .set =
           [&](const argument& given) {
             to.templates.placeholder = parse_nonempty(given);
             to.templates.append_body = false;
           }},
      {.name = "--stdin",
       .summary = "A job's standard input is the body",
       .excludes = {persistent},
       .set =
           [&](const argument& /*given*/) {
             to.jobs.input = job_input::body;
             to.templates.append_body = false;
           }},
      {.name = "--no-stdin",
       .summary = "A job's standard input is empty",
       .excludes = {persistent, "--stdin"},
       .set = assigning(to.jobs.input, job_input::nothing)},
      {.name = "--group",
       .summary = "Print a job's output in one piece, when it ends",
       .excludes = {persistent},
       .set = assigning(to.jobs.output, grouping::jobs)},
      {.name = "--no-group",
       .summary = "Print each line of output as it comes",
       .excludes = {"--group"},
       .set = assigning(to.jobs.output, grouping::lines)},
      {.name = "--job-log",
       .value = "FILE",
       .summary = "Append a line of JSON for each attempt",
       .details = "Its keys are id, attempt, started, ended, seconds, result, status, signal, "
                  "timed_out, reason, key and body.",
       .set = storing(to.job_log, parse_nonempty)},
  };
}

}  // namespace millrace::cli
