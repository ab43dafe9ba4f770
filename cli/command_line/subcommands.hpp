#pragma once

#include <vector>

#include "command_line/invocation.hpp"
#include "command_line/syntax.hpp"

namespace millrace::cli {

/// Every subcommand and option of millrace. The result stores into `to`, which must outlive it, and
/// shows the present values of `to` as the defaults.
[[nodiscard]] syntax millrace_syntax(invocation& to);

// Its parts.
[[nodiscard]] command push_command(invocation& to);
[[nodiscard]] command work_command(invocation& to);
[[nodiscard]] std::vector<command> operator_commands(invocation& to);

}  // namespace millrace::cli
