#pragma once

#include <chrono>
#include <cstddef>

#include "postgres/rig/server.hpp"

namespace millrace::bench {

struct sizes {
  int rounds = 3;
  std::size_t narrow_jobs = 40'000;
  std::size_t wide_jobs = 100'000;
  std::size_t timed_pushes = 200;
  std::chrono::milliseconds pushing{1500};
  std::size_t backlog = 1'000'000;
  std::size_t beside_backlog = 30'000;
  std::size_t standing_backlog = 30'000;
  std::chrono::seconds minute{60};  ///< The unit of time in the parts that hold a snapshot.
  int kills = 500;
  int crashes = 20;
  int recoveries = 20;
};

/// What every part is given.
struct setting {
  test::postgres_server& server;
  sizes size;
  bool with_peers = false;
};

inline constexpr std::size_t narrow_window = 20;
inline constexpr std::size_t wide_window = 1000;
inline constexpr std::size_t many_keys = 1000;

// Each prints its rows.
void measure_window(const setting& given);
void measure_best(const setting& given);
void measure_latency(const setting& given);
void measure_pushes(const setting& given);
void measure_backlog(const setting& given);
void measure_recovery(const setting& given);
void measure_snapshot(const setting& given);
void measure_snapshot_with_keys(const setting& given);
void measure_kills(const setting& given);

}  // namespace millrace::bench
