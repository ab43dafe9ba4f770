#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "soak/controls/gauge.hpp"

namespace millrace::test::soak {

struct scenario {
  std::string name;     ///< It begins each line that is printed.
  std::string address;  ///< Of a queue that is empty.
  std::vector<gauge> storage;
  std::chrono::seconds length;
  unsigned seed;
};

/// Uses every control at once, for at least `length` and until each has been used. It then has the
/// queue worked off, and prints its figures. Throws if a promise was broken, or on SIGTERM or
/// SIGINT.
void run(const scenario& plan);

}  // namespace millrace::test::soak
