#pragma once

#include <chrono>

#include <millrace/interval.hpp>

#include "command_line/syntax.hpp"

// When a message is due. Each throws usage_error, also for a time that is a century or more away.
namespace millrace::cli {

/// TIME.
[[nodiscard]] interval parse_delay(const argument& given);

/// DATE: ISO 8601, and local without a zone. One before 1970 becomes the start of that year.
[[nodiscard]] std::chrono::system_clock::time_point parse_due_date(const argument& given);

}  // namespace millrace::cli
