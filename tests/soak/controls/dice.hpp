#pragma once

#include <chrono>
#include <cstdint>
#include <random>

namespace millrace::test::soak {

class dice {
 public:
  explicit dice(unsigned seed) : random_(seed) {}

  /// Both ends included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution(least, most)(random_);
  }

  std::chrono::milliseconds up_to(std::chrono::milliseconds most) {
    return std::chrono::milliseconds(between(1, most.count()));
  }

  bool one_in(std::int64_t chances) { return between(1, chances) == 1; }

 private:
  std::mt19937 random_;
};

}  // namespace millrace::test::soak
