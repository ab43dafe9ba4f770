#pragma once

// A benchmark whose parts can be run alone, and print rows of one table.

#include <algorithm>
#include <exception>
#include <functional>
#include <iostream>
#include <string>
#include <vector>

#include "support/figures.hpp"

namespace millrace::bench {

inline void row(const std::string& measure, const std::string& result) {
  std::cout << "| " << measure << " | " << result << " |\n" << std::flush;
}

inline std::string ratio(const figures& over, const figures& under) {
  return rounded(over.median() / under.median());
}

struct part {
  std::string name;
  std::function<void()> run;
};

/// Runs the parts that are chosen, or all if none is. Returns the program's exit status.
inline int run_parts(const std::vector<part>& parts, const std::vector<std::string>& chosen) try {
  std::vector<part> to_run = chosen.empty() ? parts : std::vector<part>();
  for (const std::string& name : chosen) {
    const auto found = std::ranges::find(parts, name, &part::name);
    if (found == parts.end()) {
      std::cerr << "there is no part " << name << "; the parts are:";
      for (const part& each : parts) {
        std::cerr << ' ' << each.name;
      }
      std::cerr << '\n';
      return 2;
    }
    to_run.push_back(*found);
  }
  std::cout << "| Measure | Median (range) |\n|---|---|\n";
  for (const part& each : to_run) {
    each.run();
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}

}  // namespace millrace::bench
