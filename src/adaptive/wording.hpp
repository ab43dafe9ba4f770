#pragma once

// Figures as the sentence of a diagnosis gives them.

#include <cmath>
#include <string>

namespace millrace::adaptive {

inline std::string whole(double value) {
  return std::to_string(std::llround(value));
}

// One decimal for small values.
inline std::string rounded(double value) {
  const long long tenths = std::llround(value * 10);
  return tenths >= 100 || tenths % 10 == 0
             ? whole(value)
             : std::to_string(tenths / 10) + "." + std::to_string(tenths % 10);
}

inline std::string percent(double share) {
  return whole(100 * share) + "%";
}

inline std::string timespan(double seconds) {
  if (seconds >= 1) {
    return rounded(seconds) + " s";
  }
  return seconds >= 1e-3 ? rounded(seconds * 1e3) + " ms" : rounded(seconds * 1e6) + " µs";
}

inline std::string count_of(double number, const std::string& noun) {
  const std::string figure = rounded(number);
  return figure + " " + noun + (figure == "1" ? "" : "s");
}

}  // namespace millrace::adaptive
