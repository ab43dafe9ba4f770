#include <utility>

#include <fmt/core.h>

#include "command_line/due_time.hpp"
#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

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
             to.model.headers[name] = std::move(value);
           }},
      {.name = "--key",
       .value = "KEY",
       .summary = "Messages with one key run one at a time, in order",
       .details = fmt::format("That holds across all workers. It has 1 to {} bytes.", max_key_size),
       .set = storing(to.model.key, parse_key)},
      {.name = "--priority",
       .value = "N",
       .summary = "Higher runs first; it may be negative",
       .by_default = std::to_string(to.model.priority),
       .details = "It never reorders a key.",
       .set = storing(to.model.priority, parse_integer)},
      {.name = "--delay",
       .value = "TIME",
       .summary = "Do not start until this long after the push",
       .details = "It counts from the push of each message.",
       .set = storing(to.model.delay, parse_delay)},
      {.name = "--at",
       .value = "DATE",
       .summary = "Do not start until then; ISO 8601",
       .details = "A time that is past makes the message ready at once.",
       .excludes = "--delay",
       .set = storing(to.model.at, parse_due_date)},
      {.name = "--unique",
       .value = "VALUE",
       .summary = "Add nothing if an unfinished message has it",
       .details = fmt::format(
           "That is no error. The input must be one message, and VALUE has 1 to {} bytes.",
           max_key_size),
       .set = storing(to.model.unique, parse_key)},
  };
}

}  // namespace

command push_command(invocation& to) {
  return {.name = "push",
          .text = help::push,
          .takes_queue = true,
          .options = push_options(to.pushing),
          .finish = assigning(to.chosen, action::push)};
}

}  // namespace millrace::cli
