#pragma once

#include "command_line/invocation.hpp"
#include "commands.hpp"

namespace millrace::cli {

/// What the arguments ask for. Throws usage_error if they make no sense.
[[nodiscard]] invocation parse_command_line(own_arguments arguments);

}  // namespace millrace::cli
