#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "simulator/chance.hpp"
#include "simulator/service.hpp"

namespace millrace::test {

struct workload {
  static constexpr std::size_t most_threads = 64;  ///< For each pool.

  service::habits way{};
  std::size_t capacity = 1;
  std::size_t first_threads = 2;
  std::size_t pools = 1;

  // What changes once the pools have settled. Zero for nothing.
  std::size_t later_capacity = 0;
  double later_flakes = 0;
  double later_seconds = 0;
};

/// A kind of workload, each of whose figures is drawn at random.
struct family {
  const char* name;
  bool is_smooth;
  void (*shape)(workload&, chance&);

  [[nodiscard]] workload generate(std::uint64_t seed) const;
};

[[nodiscard]] std::span<const family> families();

}  // namespace millrace::test
