#pragma once

// Figures and clauses as the sentence of a diagnosis gives them.

#include <cmath>
#include <string>

#include <millrace/diagnosis.hpp>

#include "adaptive/period.hpp"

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

inline std::string busy_clause(const period& load) {
  const std::string subject = count_of(std::round(load.thread_time / load.length), "thread");
  return subject + (subject.ends_with('s') ? " were" : " was") + " busy " +
         percent(load.utilisation()) + " of the time";
}

inline diagnosis cannot_tell(const std::string& why) {
  return {bottleneck::unknown, 0, "Can't tell what the limit is: " + why + "."};
}

}  // namespace millrace::adaptive
