#include "command_line/values.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <limits>
#include <map>
#include <string_view>

#include <fmt/core.h>

#include "input/decoder.hpp"
#include "state_names.hpp"

namespace millrace::cli {
namespace {

[[noreturn]] void refuse(const argument& given, std::string_view wanted) {
  throw usage_error(fmt::format("{}: expected {}, not \"{}\"", given.option, wanted, given.text));
}

// A number times its unit. CLI11's own reader takes a bare "s" for zero, and "1e999" for a number.
double amount(const argument& given, const std::map<std::string, double>& units,
              std::string_view wanted) {
  double number = 0;
  const char* const end = given.text.data() + given.text.size();
  const auto [stop, error] = std::from_chars(given.text.data(), end, number);
  std::string suffix(stop, end);
  std::ranges::transform(suffix, suffix.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const auto unit = units.find(suffix);
  if (error != std::errc() || unit == units.end() || !std::isfinite(number) || number < 0) {
    refuse(given, wanted);
  }
  return number * unit->second;
}

// Decimal digits only, where CLI11 would read 010 as eight and -1 as a very large number.
template <class Number>
Number whole_number(const argument& given, Number least, Number most) {
  Number value = 0;
  const char* const end = given.text.data() + given.text.size();
  const auto [stop, error] = std::from_chars(given.text.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    refuse(given, fmt::format("a whole number from {} to {}", least, most));
  }
  return value;
}

}  // namespace

unsigned parse_number(const argument& given, unsigned least, unsigned most) {
  return whole_number(given, least, most);
}

int parse_integer(const argument& given) {
  return whole_number(given, std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
}

std::set<int> parse_exit_statuses(const argument& given) {
  std::set<int> statuses;
  for (std::size_t from = 0; from <= given.text.size();) {
    const std::size_t comma = std::min(given.text.find(',', from), given.text.size());
    statuses.insert(whole_number({given.option, given.text.substr(from, comma - from)}, 1, 255));
    from = comma + 1;
  }
  return statuses;
}

rate_limit parse_rate(const argument& given) {
  constexpr std::string_view wanted = "a rate above zero, such as 50/s, 100/min, 2/h or 10/5s";
  const std::size_t slash = given.text.find('/');
  if (slash == std::string::npos || slash + 1 == given.text.size()) {
    refuse(given, wanted);
  }
  const std::string period = given.text.substr(slash + 1);
  const bool is_bare_unit = std::isalpha(static_cast<unsigned char>(period.front())) != 0;
  double starts = 0;
  interval per;
  try {
    starts = amount({.text = given.text.substr(0, slash)}, {{"", 1}}, wanted);
    per = parse_duration({.text = is_bare_unit ? "1" + period : period});
  } catch (const usage_error&) {
    refuse(given, wanted);  // To quote all of it.
  }
  if (starts > 0 && starts != std::floor(starts) && per != interval::forever()) {
    per = per.length() / std::exchange(starts, 1);
  }
  if (starts == 0 || starts > 1e9 || per == interval() || per == interval::forever()) {
    refuse(given, wanted);
  }
  return {.starts = static_cast<std::size_t>(starts), .per = per};
}

rate_limit parse_shared_rate(const argument& given) {
  return given.text == "none" ? rate_limit{.starts = unbounded} : parse_rate(given);
}

std::size_t parse_shared_concurrency(const argument& given) {
  return given.text == "none" ? unbounded : parse_number(given, 1, 1'000'000'000);
}

std::string parse_key(const argument& given) {
  if (given.text.size() > max_key_size) {
    throw usage_error(fmt::format("{}: the value is too long: {} bytes, and the limit is {}",
                                  given.option, given.text.size(), max_key_size));
  }
  return parse_nonempty(given);
}

std::string parse_nonempty(const argument& given) {
  if (given.text.empty()) {
    throw usage_error(given.option + ": the value is empty");
  }
  return given.text;
}

message_state parse_state(const argument& given) {
  for (const auto& [state, name] : state_names) {
    if (given.text == name) {
      return state;
    }
  }
  refuse(given, "ready, in_flight, delayed or dead");
}

interval parse_duration(const argument& given) {
  return std::chrono::duration<double, std::milli>(amount(
      given,
      {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}},
      "a duration such as 250ms, 30s, 5m or 2h"));
}

std::size_t parse_size(const argument& given) {
  constexpr std::string_view wanted = "a size from 1 to 512MiB, such as 4096, 64KiB or 16MiB";
  const double bytes = amount(given,
                              {{"", 1},
                               {"b", 1},
                               {"kb", 1e3},
                               {"mb", 1e6},
                               {"k", 0x1p10},
                               {"kib", 0x1p10},
                               {"m", 0x1p20},
                               {"mib", 0x1p20}},
                              wanted);
  if (bytes < 1 || bytes > 512 * 0x1p20) {
    refuse(given, wanted);
  }
  return static_cast<std::size_t>(bytes);
}

std::pair<std::string, std::string> parse_header(const argument& given) {
  const std::size_t equals = given.text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    refuse(given, "NAME=VALUE");
  }
  return {given.text.substr(0, equals), given.text.substr(equals + 1)};
}

char parse_separator(const argument& given) {
  if (given.text == "tab" || given.text == "\\t") {
    return '\t';
  }
  if (given.text.size() != 1 || ::isascii(given.text[0]) == 0 ||
      given.text.find_first_of("\"\r\n") == 0) {
    refuse(given, "one character, such as ';', or tab");
  }
  return given.text[0];
}

std::string parse_encoding(const argument& given) {
  try {
    const decoder trial(parse_nonempty(given));
  } catch (const std::runtime_error&) {
    refuse(given, "a name from iconv --list, such as windows-1252 or UTF-16");
  }
  return given.text;
}

void require_another_file(const argument& given, const std::string& other, std::string_view role) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const auto full_name = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  if (!given.text.empty() && !other.empty() &&
      (fs::exists(other, ignored)
           ? fs::is_regular_file(other, ignored) && fs::equivalent(given.text, other, ignored)
           : full_name(given.text) == full_name(other))) {
    throw usage_error(
        fmt::format("{}: {} is {}; name another file", given.option, given.text, role));
  }
}

std::string parse_listening_address(const argument& given) {
  const std::size_t colon = given.text.rfind(':');
  // A queue's address is quoted whole, or its password could not be found and starred.
  if (colon == 0 || colon == std::string::npos ||
      given.text.find_first_of(",/@") != std::string::npos) {
    refuse(given, "HOST:PORT, such as 127.0.0.1:9090");
  }
  static_cast<void>(parse_number({given.option + " port", given.text.substr(colon + 1)}, 0, 65535));
  return given.text;
}

}  // namespace millrace::cli
