#pragma once

#include <string>

#include <millrace/interval.hpp>

#include "command_line/syntax.hpp"
#include "command_line/values.hpp"

// The usual values of option::set and command::finish. Each refers to `to` from then on.
namespace millrace::cli {

template <class Value>
auto assigning(Value& to, Value value) {
  return [&to, value](const auto&... /*given*/) { to = value; };
}

inline auto storing_text(std::string& to) {
  return [&to](const argument& given) { to = given.text; };
}

inline auto storing_duration(interval& to) {
  return [&to](const argument& given) { to = parse_duration(given); };
}

auto storing_number(auto& to, unsigned least, unsigned most) {
  return [&to, least, most](const argument& given) { to = parse_number(given, least, most); };
}

/// Stores what `parse` makes of the argument.
auto storing(auto& to, auto parse) {
  return [&to, parse](const argument& given) { to = parse(given); };
}

}  // namespace millrace::cli
