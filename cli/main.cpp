#include <algorithm>
#include <exception>

#include "command_line.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"

namespace {

// Any user can read a process's arguments, and so can its jobs.
void hide_passwords(millrace::cli::own_arguments arguments) {
  for (char* const argument : arguments) {
    if (const auto password = millrace::cli::password_in(argument); !password.empty()) {
      std::fill_n(argument + (password.data() - argument), password.size(), '*');
    }
  }
}

}  // namespace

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
