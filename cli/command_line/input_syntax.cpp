#include <limits>
#include <utility>

#include <fmt/core.h>

#include "command_line/due_time.hpp"
#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

constexpr unsigned last_line = std::numeric_limits<unsigned>::max();

std::vector<option> framing_options(input_options& to) {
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
       .excludes = {"--null"},
       .set = assigning(to.division, framing::whole)},
      {.name = "--csv",
       .summary = "Each row below the header is a JSON object",
       .details = "Its values are strings, and its names are in lower case, without the spaces "
                  "around them.",
       .excludes = {"--null", "--whole"},
       .set = assigning(to.records, record_format::csv)},
      {.name = "--jsonl",
       .summary = "Each line is a JSON object",
       .excludes = {"--null", "--whole", "--csv"},
       .set = assigning(to.records, record_format::jsonl)},
      {.name = "--separator",
       .value = "CHAR",
       .summary = "What divides the cells, such as ';' or tab",
       .by_default = "found",
       .set = storing(to.csv.separator, parse_separator)},
      {.name = "--header-line",
       .value = "N",
       .summary = "The line that names the columns",
       .by_default = "found",
       .set = storing_number(to.csv.header_line, 1, last_line)},
      {.name = "--encoding",
       .value = "NAME",
       .summary = "Convert the input from this, such as windows-1252",
       .details = "It takes the names that iconv does.",
       .set = storing(to.encoding, parse_encoding)},
      {.name = "--from-line",
       .value = "N",
       .summary = "Leave out messages that begin before this line",
       .set = storing_number(to.from_line, 1, last_line)},
  };
}

std::vector<option> control_options(input_options& to) {
  return {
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
       .excludes = {"--delay"},
       .set = storing(to.model.at, parse_due_date)},
      {.name = "--unique",
       .value = "VALUE",
       .summary = "Add nothing if an unfinished message has it",
       .details = fmt::format(
           "That is no error. The input must be one message, and VALUE has 1 to {} bytes.",
           max_key_size),
       .set = storing(to.model.unique, parse_key)},
      {.name = "--key-field",
       .value = "NAME",
       .summary = "The field that has a record's key",
       .details = "A record in which it is empty has no key.",
       .excludes = {"--key"},
       .set = storing(to.key_field, parse_nonempty)},
      {.name = "--unique-field",
       .value = "NAME",
       .summary = "The field that has a record's unique value",
       .details = "A record in which it is empty has no unique value.",
       .excludes = {"--unique"},
       .set = storing(to.unique_field, parse_nonempty)},
  };
}

}  // namespace

std::vector<option> input_syntax(input_options& to) {
  return joined({framing_options(to), control_options(to)});
}

void check_input(const input_options& given) {
  if (!given.has_records() && (given.key_field || given.unique_field)) {
    throw usage_error(fmt::format("{}: it goes with --csv or --jsonl",
                                  given.key_field ? "--key-field" : "--unique-field"));
  }
  if (given.records != record_format::csv && (given.csv.separator || given.csv.header_line)) {
    throw usage_error(fmt::format("{}: it goes with --csv",
                                  given.csv.separator ? "--separator" : "--header-line"));
  }
}

command push_command(invocation& to) {
  return {.name = "push",
          .text = help::push,
          .takes_queue = true,
          .options = input_syntax(to.pushing),
          .finish = [&] {
            to.chosen = action::push;
            check_input(to.pushing);
          }};
}

}  // namespace millrace::cli
