// The PostgreSQL queue, on a server of its own with default settings.
//
//     bench_postgres [--small] [--peers] [PART...]
//
// By default the parts are window, best, latency, pushes, backlog and recovery. The long ones are
// snapshot, snapshot-keys and kills.
//
// --small only shows that the parts run. --peers adds graphile-worker and pg-boss, which
// scripts/bench installs. The server's files go in /tmp, which must be on the disk to be measured.

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "postgres/measures.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

constexpr sizes small{.rounds = 1,
                      .narrow_jobs = 4000,
                      .wide_jobs = 10'000,
                      .timed_pushes = 40,
                      .pushing = std::chrono::milliseconds(300),
                      .backlog = 10'000,
                      .beside_backlog = 3000,
                      .standing_backlog = 5000,
                      .minute = std::chrono::seconds(1),
                      .kills = 20,
                      .crashes = 2,
                      .recoveries = 2};

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) try {
  using namespace millrace::bench;
  std::vector<std::string> chosen(argv + 1, argv + argc);
  millrace::test::postgres_server server;
  const setting given{.server = server,
                      .size = std::erase(chosen, "--small") > 0 ? small : sizes(),
                      .with_peers = std::erase(chosen, "--peers") > 0};
  if (chosen.empty()) {
    chosen = {"window", "best", "latency", "pushes", "backlog", "recovery"};
  }
  return run_parts({{"window", [&] { measure_window(given); }},
                    {"best", [&] { measure_best(given); }},
                    {"latency", [&] { measure_latency(given); }},
                    {"pushes", [&] { measure_pushes(given); }},
                    {"backlog", [&] { measure_backlog(given); }},
                    {"recovery", [&] { measure_recovery(given); }},
                    {"snapshot", [&] { measure_snapshot(given); }},
                    {"snapshot-keys", [&] { measure_snapshot_with_keys(given); }},
                    {"kills", [&] { measure_kills(given); }}},
                   chosen);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
