#pragma once

#include <cstddef>
#include <string>

namespace millrace::test {

/// Counts upwards, so that a piece that is missing or out of place shows.
inline std::string counting_text(std::size_t size) {
  std::string text;
  for (std::size_t number = 0; text.size() < size; ++number) {
    text += std::to_string(number) + ' ';
  }
  text.resize(size);
  return text;
}

}  // namespace millrace::test
