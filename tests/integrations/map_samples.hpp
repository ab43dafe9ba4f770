#pragma once

// Inputs and functions for the tests of map and for_each.

#include <chrono>
#include <ranges>
#include <utility>
#include <vector>

namespace millrace::test {

/// An endless input, from 0, that counts what is read from it.
inline auto counted(int& reads) {
  return std::views::iota(0) | std::views::transform([&reads](int number) {
           ++reads;
           return number;
         });
}

template <class Range>
auto collect(Range&& results) {
  std::vector<std::ranges::range_value_t<Range>> all;
  for (auto& each : results) {
    all.push_back(std::move(each));
  }
  return all;
}

/// Work that makes an element a slow one.
inline void compute_for(std::chrono::microseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

inline constexpr auto twice = [](int number) { return 2 * number; };

inline constexpr auto twice_slowly = [](int number) {
  compute_for(std::chrono::microseconds(100));
  return 2 * number;
};

}  // namespace millrace::test
