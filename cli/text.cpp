#include "text.hpp"

#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/core.h>

#include "json.hpp"

namespace millrace::cli {

std::string duration_text(interval length) {
  // In floating point, since rounding the longest durations up would overflow.
  const double exact = std::chrono::duration<double>(length.length()).count();
  const auto millis = std::llround(exact * 1000);
  const auto secs = std::llround(exact);
  if (millis < 1000) {
    return fmt::format("{}ms", millis);
  }
  if (secs < 60) {
    return fmt::format("{:.3g}s", exact);
  }
  if (secs < 3600) {
    return secs % 60 == 0 ? fmt::format("{}m", secs / 60)
                          : fmt::format("{}m{:02}s", secs / 60, secs % 60);
  }
  return fmt::format("{}h{:02}m", secs / 3600, secs / 60 % 60);
}

std::string rate_text(double per_second) {
  const bool slow = per_second > 0 && per_second < 1;
  const double shown = slow ? per_second * 60 : per_second;
  return fmt::format("{:.{}f}/{}", shown, shown > 0 && shown < 10 ? 1 : 0, slow ? "min" : "s");
}

std::string rate_text(const rate_limit& limit) {
  using namespace std::chrono_literals;
  if (!limit.starts) {
    return "none";
  }
  const std::chrono::nanoseconds per = limit.per.length();
  const std::pair<std::chrono::nanoseconds, const char*> units[] = {
      {24h, "d"}, {1h, "h"}, {1min, "min"}, {1s, "s"}, {1ms, "ms"}};
  for (const auto& [unit, name] : units) {
    if (per % unit == 0ns) {
      return fmt::format("{}/{}{}", *limit.starts, per == unit ? "" : std::to_string(per / unit),
                         name);
    }
  }
  return fmt::format("{}/{}s", *limit.starts, std::chrono::duration<double>(per).count());
}

std::string limits_text(const queue_limits& limits) {
  const bool bursts = limits.rate.starts && limits.rate.burst > 1;
  return fmt::format("rate {}{}, concurrency {}", rate_text(limits.rate),
                     bursts ? fmt::format(" in bursts of {}", limits.rate.burst) : "",
                     limits.concurrency ? std::to_string(*limits.concurrency) : "none");
}

std::string time_text(std::chrono::system_clock::time_point time) {
  return fmt::format("{:%FT%T%z} ({})", fmt::localtime(std::chrono::system_clock::to_time_t(time)),
                     relative_time_text(time));
}

std::string relative_time_text(std::chrono::system_clock::time_point time) {
  // In floating point, since a time in a file may be as far off as the clock's type allows.
  using seconds = std::chrono::duration<double>;
  const seconds ahead = seconds(time.time_since_epoch()) -
                        seconds(std::chrono::system_clock::now().time_since_epoch());
  return ahead.count() > 0 ? "in " + duration_text(ahead) : duration_text(-ahead) + " ago";
}

std::string row(std::string_view name, std::string_view value) {
  return fmt::format("{:<10} {}\n", name, value);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view bytes) {
  // A JSON string, less its quotes and the escapes that only they make necessary.
  const std::string quoted = in_quotes(bytes);
  std::string text;
  for (std::size_t i = 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) {
      ++i;
    }
    text += quoted[i];
  }
  return text;
}

std::string first_line(std::string_view text) {
  return printable(text.substr(0, text.find('\n')));
}

std::string_view later_lines(std::string_view text) {
  const std::size_t end = text.find('\n');
  return end == std::string_view::npos ? std::string_view() : text.substr(end + 1);
}

std::string indented(std::string_view text, std::string_view margin) {
  std::string lines;
  for (; !text.empty(); text = later_lines(text)) {
    lines += fmt::format("{}{}\n", margin, first_line(text));
  }
  return lines;
}

std::string excerpt(std::string_view body, std::size_t most) {
  return in_quotes(body.substr(0, most)) + (body.size() > most ? "..." : "");
}

}  // namespace millrace::cli
