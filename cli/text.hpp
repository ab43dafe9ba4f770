#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <millrace/interval.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/queue_admin.hpp>

// Values as people read them.
namespace millrace::cli {

/// "250ms", "1.5s", "2m05s" or "3h20m".
[[nodiscard]] std::string duration_text(interval length);

/// "1250/s", "4.5/s" or "12/min".
[[nodiscard]] std::string rate_text(double per_second);

/// A limit as it could be typed: "50/s", "10/5s", "3/h" or "none".
[[nodiscard]] std::string rate_text(const rate_limit& limit);

/// "rate 50/s, concurrency none".
[[nodiscard]] std::string limits_text(const queue_limits& limits);

/// In local time: "2027-03-01T09:30:00+0100 (5m ago)", or "(in 5m)".
[[nodiscard]] std::string time_text(std::chrono::system_clock::time_point time);

/// "5m ago" or "in 5m".
[[nodiscard]] std::string relative_time_text(std::chrono::system_clock::time_point time);

/// A line of a table of two columns.
[[nodiscard]] std::string row(std::string_view name, std::string_view value);

/// "1 message", "2 messages".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);

/// Any bytes as one line that is safe on a terminal.
[[nodiscard]] std::string printable(std::string_view bytes);

/// The first line, printable.
[[nodiscard]] std::string first_line(std::string_view text);

/// Each line printable, after `margin`.
[[nodiscard]] std::string indented(std::string_view text, std::string_view margin);

/// All but the first line.
[[nodiscard]] std::string_view later_lines(std::string_view text);

/// Up to `most` bytes of a body, printable and in quotes.
[[nodiscard]] std::string excerpt(std::string_view body, std::size_t most);

}  // namespace millrace::cli
