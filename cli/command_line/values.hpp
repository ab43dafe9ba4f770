#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include <millrace/interval.hpp>

#include "command_line/syntax.hpp"

// The kinds of value that options take. Each function throws usage_error for any other text.
namespace millrace::cli {

[[nodiscard]] unsigned parse_number(const argument& given, unsigned least, unsigned most);

/// TIME.
[[nodiscard]] interval parse_duration(const argument& given);

/// SIZE, in bytes.
[[nodiscard]] std::size_t parse_size(const argument& given);

/// NAME=VALUE.
[[nodiscard]] std::pair<std::string, std::string> parse_header(const argument& given);

/// HOST:PORT, which is returned as it is.
[[nodiscard]] std::string parse_listening_address(const argument& given);

}  // namespace millrace::cli
