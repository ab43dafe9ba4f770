#include <exception>

#include "command_line.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "password.hpp"

int main(int argc, char** argv) {
  using namespace millrace::cli;
  open_console();
  try {
    const own_arguments arguments(argv, static_cast<std::size_t>(argc));
    const std::function<int()> subcommand = parse_command_line(arguments);
    hide_passwords(arguments);
    return subcommand();
  } catch (const std::exception& error) {
    unblock_stop_signals();  // Nobody may be reading what comes next.
    log::error(without_password(error.what()));
    return exit_error;
  }
}
