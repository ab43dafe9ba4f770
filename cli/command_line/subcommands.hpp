#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "command_line/invocation.hpp"
#include "command_line/syntax.hpp"

namespace millrace::cli {

/// Every subcommand and option of millrace. The result stores into `to`, which must outlive it, and
/// shows the present values of `to` as the defaults.
[[nodiscard]] syntax millrace_syntax(invocation& to);

// Its parts.
[[nodiscard]] command run_command(invocation& to);
[[nodiscard]] command push_command(invocation& to);
[[nodiscard]] command work_command(invocation& to);
[[nodiscard]] std::vector<command> operator_commands(invocation& to);

// What run has in common with them.
/// Those of the common options that have nothing to do with an address.
[[nodiscard]] std::vector<option> local_options(invocation& to);
[[nodiscard]] std::vector<option> input_syntax(input_options& to);
[[nodiscard]] std::vector<option> job_syntax(work_request& to);
[[nodiscard]] std::vector<option> work_syntax(work_request& to,
                                              std::optional<std::size_t>& max_threads);

// These throw usage_error for options that make no sense together.
void check_input(const input_options& given);
void finish_working(work_request& request, std::optional<std::size_t> max_threads);

}  // namespace millrace::cli
