#pragma once

#include <string>
#include <string_view>

#include "command_line/syntax.hpp"

namespace millrace::cli {

/// The script with which a shell completes the command line. Throws usage_error unless `shell` is
/// bash, zsh or fish.
[[nodiscard]] std::string completion_script(const syntax& whole, std::string_view shell);

}  // namespace millrace::cli
