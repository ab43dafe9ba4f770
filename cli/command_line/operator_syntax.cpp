#include <utility>

#include "command_line/help.hpp"
#include "command_line/setters.hpp"
#include "command_line/subcommands.hpp"
#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

option json_flag(invocation& to, std::string details) {
  return {.name = "--json",
          .summary = "Print one JSON object",
          .details = std::move(details),
          .set = assigning(to.as_json, true)};
}

enum class id_count { one, one_or_more, any };

option id_argument(invocation& to, id_count wanted) {
  return {
      .name = "ID",
      .summary = wanted == id_count::any ? "Which dead letters" : "A message's id, as from list",
      .by_default = wanted == id_count::any ? "all" : "",
      .required = wanted != id_count::any,
      .repeatable = wanted != id_count::one,
      .set = [&to](const argument& given) { to.ids.push_back(parse_nonempty(given)); }};
}

command queue_command(invocation& to, action chosen, std::string name, const command_text& text,
                      std::vector<option> options) {
  return {.name = std::move(name),
          .text = text,
          .takes_queue = true,
          .options = std::move(options),
          .finish = assigning(to.chosen, chosen)};
}

std::vector<option> list_options(invocation& to) {
  return {
      {.name = "--state",
       .value = "STATE",
       .summary = "Only those that are ready, in_flight, delayed or dead",
       .choices = "ready in_flight delayed dead",
       .set = storing(to.filter.state, parse_state)},
      {.name = "--key",
       .value = "KEY",
       .summary = "Only those with this key",
       .set = storing(to.filter.key, parse_key)},
      {.name = "--json",
       .summary = "Print a JSON array",
       .details = "Its objects are those of show.",
       .set = assigning(to.as_json, true)},
  };
}

std::vector<option> limit_options(invocation& to) {
  return {
      {.name = "--rate",
       .value = "RATE|none",
       .summary = "The most starts, such as 50/s",
       .details = "Starts are evenly spaced.",
       .set = storing(to.limits.rate, parse_shared_rate)},
      {.name = "--concurrency",
       .value = "N|none",
       .summary = "The most messages in flight",
       .set = storing(to.limits.concurrency, parse_shared_concurrency)},
      json_flag(to, "Its keys are rate and concurrency, which are null where there is no limit."),
  };
}

std::vector<option> dead_list_options(dead_format& to) {
  return {
      {.name = "--null",
       .short_name = "-0",
       .summary = "Print only the exact bodies, each ended by NUL",
       .set = assigning(to, dead_format::bodies)},
      {.name = "--json",
       .summary = "Print a JSON array",
       .details = "Its objects have the keys id, attempts, reason, headers and body, and key if "
                  "there is one. A body that is not UTF-8 is also given exactly, as body_hex.",
       .excludes = {"--null"},
       .set = assigning(to, dead_format::json)},
  };
}

std::vector<option> ui_options(ui_request& to) {
  return {
      {.name = "--listen",
       .value = "HOST:PORT",
       .summary = "Where to serve the page",
       .by_default = to.listen,
       .details = "Port 0 takes any that is free.",
       .set = storing(to.listen, parse_listening_address)},
      {.name = "--token-file",
       .value = "FILE",
       .summary = "Holds a token that visitors must give",
       .details = "The token is the first line of FILE, and has at least 16 characters.",
       .set = storing(to.token_file, parse_nonempty)},
      {.name = "--read-only", .summary = "Allow no action", .set = assigning(to.read_only, true)},
  };
}

std::vector<command> dead_subcommands(invocation& to) {
  return {
      queue_command(to, action::list_dead, "list", help::dead_list, dead_list_options(to.listing)),
      queue_command(
          to, action::retry_dead, "retry", help::dead_retry,
          {id_argument(to, id_count::any), json_flag(to, "Its key retried says how many.")}),
      queue_command(
          to, action::purge_dead, "purge", help::dead_purge,
          {id_argument(to, id_count::any), json_flag(to, "Its key purged says how many.")}),
  };
}

}  // namespace

std::vector<command> operator_commands(invocation& to) {
  return {
      queue_command(
          to, action::status, "status", help::status,
          {json_flag(to,
                     "Its keys are ready, in_flight, delayed and dead, and for a file "
                     "or PostgreSQL also oldest_ready_age_seconds, paused, limits and workers.")}),
      queue_command(to, action::list, "list", help::list, list_options(to)),
      queue_command(
          to, action::show, "show", help::show,
          {id_argument(to, id_count::one),
           json_flag(to,
                     "Its keys are id, state, attempt, key, priority, unique, waits_for_key, "
                     "cancelled, pushed, started, due, host, process, last_error, headers and "
                     "body. What does not apply is null. Bytes that are not UTF-8 are also given "
                     "exactly, as body_hex, key_hex or unique_hex.")}),
      queue_command(to, action::cancel, "cancel", help::cancel,
                    {id_argument(to, id_count::one_or_more),
                     json_flag(to, "Its key cancelled says how many.")}),
      queue_command(to, action::promote, "promote", help::promote,
                    {id_argument(to, id_count::one_or_more),
                     json_flag(to, "Its key promoted says how many.")}),
      queue_command(to, action::limit, "limit", help::limit, limit_options(to)),
      queue_command(to, action::pause, "pause", help::pause,
                    {json_flag(to, "Its key paused is true.")}),
      queue_command(to, action::resume, "resume", help::resume,
                    {json_flag(to, "Its key paused is false.")}),
      {.name = "dead", .text = help::dead, .subcommands = dead_subcommands(to)},
      queue_command(to, action::ui, "ui", help::ui, ui_options(to.serving)),
  };
}

}  // namespace millrace::cli
