#include "queues/sqlite/clocks.hpp"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <random>

namespace millrace::detail::sqlite {
namespace {

using std::chrono::system_clock;

// A container can have its uptime shifted, so the shift is part of the name. It is an FNV-1a hash.
std::int64_t name_this_boot() {
  constexpr std::uint64_t basis = 0xcbf29ce484222325;
  std::uint64_t hash = basis;
  for (const char* path : {"/proc/sys/kernel/random/boot_id", "/proc/self/timens_offsets"}) {
    std::ifstream in(path);
    for (char each = 0; in >> each;) {
      hash = (hash ^ static_cast<unsigned char>(each)) * 0x100000001b3;
    }
  }
  if (hash == basis) {  // Without /proc, a process can trust only its own readings.
    std::random_device entropy;
    hash = std::uniform_int_distribution<std::uint64_t>()(entropy);
  }
  return static_cast<std::int64_t>(hash);
}

}  // namespace

std::int64_t wall_time() {
  return std::chrono::floor<std::chrono::milliseconds>(system_clock::now().time_since_epoch())
      .count();
}

system_clock::time_point from_wall_time(std::int64_t milliseconds) {
  constexpr std::int64_t latest =
      std::chrono::floor<std::chrono::milliseconds>(system_clock::duration::max()).count();
  return system_clock::time_point(
      std::chrono::milliseconds(std::clamp<std::int64_t>(milliseconds, 0, latest)));
}

clock_reading read_clocks() {
  static const std::int64_t boot = name_this_boot();
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return {.wall = system_clock::now().time_since_epoch(),
          .uptime = std::chrono::seconds(uptime.tv_sec) + std::chrono::nanoseconds(uptime.tv_nsec),
          .boot = boot};
}

}  // namespace millrace::detail::sqlite
