#include <exception>
#include <string>
#include <vector>

#include "command_line/parser.hpp"
#include "commands.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "password.hpp"

namespace millrace::cli {
namespace {

int carry_out(const invocation& asked, own_arguments arguments) {
  if (asked.quiet) {
    log::be_quiet();
  }
  switch (asked.chosen) {
    case action::run:
      return run(asked.access, asked.running, arguments);
    case action::push:
      return push(asked.access, asked.pushing);
    case action::work:
      return work(asked.access, asked.working, arguments);
    case action::status:
      return status(asked.access, asked.as_json);
    case action::list_dead:
      return list_dead(asked.access, asked.listing);
    case action::retry_dead:
      return retry_dead(asked.access, asked.ids, asked.as_json);
    case action::purge_dead:
      return purge_dead(asked.access, asked.ids, asked.as_json);
    case action::list:
      return list(asked.access, asked.filter, asked.as_json);
    case action::show:
      return show(asked.access, asked.ids.at(0), asked.as_json);
    case action::cancel:
      return cancel(asked.access, asked.ids, asked.as_json);
    case action::promote:
      return promote(asked.access, asked.ids, asked.as_json);
    case action::limit:
      return limit(asked.access, asked.limits, asked.as_json);
    case action::pause:
      return pause(asked.access, asked.as_json);
    case action::resume:
      return resume(asked.access, asked.as_json);
    case action::ui:
      return serve_ui(asked.access, asked.serving);
    case action::schema:
      return schema();
    case action::demo:
      return demo(arguments);
    case action::print_text:
      break;
  }
  print(asked.text);
  return exit_success;
}

}  // namespace
}  // namespace millrace::cli

int main(int argc, char** argv) {
  using namespace millrace::cli;
  open_console();
  const own_arguments arguments(argv, static_cast<std::size_t>(argc));
  const std::vector<std::string> as_typed(arguments.begin(), arguments.end());
  try {
    const invocation asked = parse_command_line(arguments);
    hide_passwords(arguments);
    return carry_out(asked, arguments);
  } catch (const std::exception& error) {
    hide_passwords(arguments);  // A usage error comes first, and its reader may be slow.
    unblock_stop_signals();     // Nobody may be reading what comes next.
    log::error(without_password(error.what(), as_typed));
    return exit_error;
  }
}
