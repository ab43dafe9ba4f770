#include "command_line/subcommands.hpp"

#include <utility>

#include <fmt/core.h>

#include "command_line/completion.hpp"
#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

constexpr const char* heading = "Queue options";

std::vector<option> server_options(invocation& to) {
  queue_options& queue = to.access.options;
  return {
      {.name = "--password-file",
       .value = "FILE",
       .summary = "Holds the password for the server",
       .details = "The password is the first line of FILE.",
       .heading = heading,
       .set = storing_text(to.access.password_file)},
      {.name = "--ca-file",
       .value = "FILE",
       .summary = "The authorities to trust for TLS, as PEM",
       .details = "For a broker, they take the place of the system's. For PostgreSQL they are "
                  "sslrootcert, and sslmode is verify-full unless the address names one.",
       .heading = heading,
       .set = storing_text(queue.ca_file)},
  };
}

std::vector<option> common_options(invocation& to) {
  const option queue{.name = "QUEUE",
                     .summary = "A file, or a server's address",
                     .required = true,
                     .set = storing_text(to.access.address)};
  return joined({{queue}, local_options(to), server_options(to)});
}

command completion_command(invocation& to) {
  return {.name = "completion",
          .text = help::completion,
          .options = {{.name = "SHELL",
                       .summary = "bash, zsh or fish",
                       .choices = "bash zsh fish",
                       .required = true,
                       .set = [&to](const argument& given) {
                         invocation defaults;
                         to.text = completion_script(millrace_syntax(defaults), given.text);
                       }}}};
}

std::vector<command> subcommands(invocation& to) {
  std::vector<command> all{run_command(to), push_command(to), work_command(to)};
  for (command& each : operator_commands(to)) {
    all.push_back(std::move(each));
  }
  all.push_back(
      {.name = "schema", .text = help::schema, .finish = assigning(to.chosen, action::schema)});
  all.push_back({.name = "demo", .text = help::demo, .finish = assigning(to.chosen, action::demo)});
  all.push_back(completion_command(to));
  return all;
}

}  // namespace

std::vector<option> local_options(invocation& to) {
  queue_options& queue = to.access.options;
  return {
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
  };
}

syntax millrace_syntax(invocation& to) {
  return {.common_options = common_options(to),
          .root = {.name = "millrace", .text = help::overview, .subcommands = subcommands(to)}};
}

}  // namespace millrace::cli
