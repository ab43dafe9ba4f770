#pragma once

#include <charconv>
#include <concepts>
#include <memory>
#include <optional>
#include <string_view>

namespace millrace::detail {

/// The value of `text`, if it is all decimal digits, after a minus if Number has one, and fits.
template <std::integral Number>
[[nodiscard]] std::optional<Number> to_number(std::string_view text) {
  Number value = 0;
  const char* const first = std::to_address(text.begin());
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

}  // namespace millrace::detail
