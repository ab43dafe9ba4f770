#pragma once

#include <chrono>
#include <cstdint>

// The clocks by which processes agree on times in the file.
namespace millrace::detail::sqlite {

/// The wall clock, in the unit of most columns: milliseconds from 1970.
[[nodiscard]] std::int64_t wall_time();

[[nodiscard]] std::chrono::system_clock::time_point from_wall_time(std::int64_t milliseconds);

/// The present by the wall clock, and by one that nobody can set but that starts anew at each boot.
struct clock_reading {
  std::chrono::nanoseconds wall{};
  std::chrono::nanoseconds uptime{};
  /// Uptimes can be compared if this is the same.
  std::int64_t boot = 0;

  [[nodiscard]] std::int64_t wall_time() const {
    return std::chrono::floor<std::chrono::milliseconds>(wall).count();
  }
};

[[nodiscard]] clock_reading read_clocks();

}  // namespace millrace::detail::sqlite
