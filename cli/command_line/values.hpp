#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <millrace/interval.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/queue_admin.hpp>

#include "command_line/syntax.hpp"

// The kinds of value that options take. Each function throws usage_error for any other text.
namespace millrace::cli {

[[nodiscard]] unsigned parse_number(const argument& given, unsigned least, unsigned most);

/// Any int.
[[nodiscard]] int parse_integer(const argument& given);

/// Exit statuses of failure, with commas between.
[[nodiscard]] std::set<int> parse_exit_statuses(const argument& given);

/// RATE, with a burst of 1.
[[nodiscard]] rate_limit parse_rate(const argument& given);

/// These two also take "none", which lifts the limit.
[[nodiscard]] rate_limit parse_shared_rate(const argument& given);
[[nodiscard]] std::size_t parse_shared_concurrency(const argument& given);

/// A key or a unique value: from 1 to max_key_size bytes.
[[nodiscard]] std::string parse_key(const argument& given);

[[nodiscard]] std::string parse_nonempty(const argument& given);

[[nodiscard]] message_state parse_state(const argument& given);

/// TIME.
[[nodiscard]] interval parse_duration(const argument& given);

/// SIZE, in bytes.
[[nodiscard]] std::size_t parse_size(const argument& given);

/// NAME=VALUE.
[[nodiscard]] std::pair<std::string, std::string> parse_header(const argument& given);

/// One ASCII character that can divide cells, or "tab".
[[nodiscard]] char parse_separator(const argument& given);

/// A name that iconv knows, which is returned as it is.
[[nodiscard]] std::string parse_encoding(const argument& given);

/// For a file that is to be written to, unless its name is empty. `role` is what `other` is.
void require_another_file(const argument& given, const std::string& other, std::string_view role);

/// HOST:PORT, which is returned as it is.
[[nodiscard]] std::string parse_listening_address(const argument& given);

}  // namespace millrace::cli
