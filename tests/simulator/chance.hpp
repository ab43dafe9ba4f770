#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <random>

namespace millrace::test {

/// Random numbers that are the same with every standard library, as its distributions are not.
class chance {
 public:
  explicit chance(std::uint64_t seed) : bits_(seed) {}

  double between(double low, double high) {
    return std::lerp(low, high, static_cast<double>(bits_() >> 11U) * 0x1p-53);
  }
  /// With every order of magnitude as likely as any other.
  double of_scale(double low, double high) {
    return std::exp(between(std::log(low), std::log(high)));
  }
  std::size_t count(double low, double high) {
    return static_cast<std::size_t>(std::lround(of_scale(low, high)));
  }
  bool happens(double probability) { return probability > 0 && between(0, 1) < probability; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - between(0, 1)));
    return radius * std::cos(between(0, 2 * std::numbers::pi));
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace millrace::test
