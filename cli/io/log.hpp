#pragma once

#include <functional>
#include <string>
#include <string_view>

// The command's own lines, on standard error. The last four may be called from any thread.
namespace millrace::cli::log {

/// Leaves only warnings and errors.
void be_quiet();
[[nodiscard]] bool is_quiet();

/// For a long run: unless standard error is a terminal, begins each line with its time and level.
void add_timestamps();

/// Hands each finished line to `take` and does not write it. An empty function undoes that.
void divert(std::function<void(std::string line)> take);

/// The line that warn would write.
[[nodiscard]] std::string as_warning(std::string_view text);

void info(std::string_view line);
void warn(std::string_view line);
void error(std::string_view line);

}  // namespace millrace::cli::log
