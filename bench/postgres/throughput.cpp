// No-op jobs a second, out of a queue that was filled before.

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "postgres/bare_table.hpp"
#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "postgres/measures.hpp"
#include "postgres/peer.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

using std::to_string;

struct contender {
  std::string name;
  std::function<void(const database&, std::size_t jobs)> fill;
  std::function<double(const database&, std::size_t jobs)> drain;
  figures rate{};
};

contender millrace_holding(std::size_t window) {
  return {"millrace, window " + to_string(window),
          [](const database& home, std::size_t jobs) {
            fill(*open_queue(home.queue_address()), jobs, plain_job);
          },
          [=](const database& home, std::size_t jobs) {
            return drain_rate(home.queue_address(), window, jobs);
          }};
}

contender bare_loop(std::size_t window) {
  return {"A bare loop, window " + to_string(window), create_bare_table,
          [=](const database& home, std::size_t) { return bare_drain_rate(home, window); }};
}

contender from_npm(const std::string& name, const std::string& detail, const std::string& options) {
  return {name + ", " + detail,
          [=](const database& home, std::size_t jobs) { peer(name, "fill", home, jobs).finish(); },
          [=](const database& home, std::size_t jobs) {
            return peer(name, "drain", home, jobs, options).finish().at(0);
          }};
}

// Jobs whose completion is on its way are not counted as held, which favours it.
contender graphile_worker(std::size_t workers, std::size_t local_queue) {
  return from_npm(
      "graphile-worker",
      to_string(workers) + " workers and a local queue of " + to_string(local_queue),
      R"({"concurrentJobs": )" + to_string(workers) + R"(, "localQueue": {"size": )" +
          to_string(local_queue) +
          R"(}, "maxPoolSize": 26, "completeJobBatchDelay": 0, "failJobBatchDelay": 0})");
}

// Without the burst it would sleep between batches.
contender pg_boss(std::size_t batch) {
  return from_npm("pg-boss", "batches of " + to_string(batch),
                  R"({"batchSize": )" + to_string(batch) +
                      R"(, "burstWhenBatchFull": true, "pollingIntervalSeconds": 0.5})");
}

/// The first in the field is compared with each of the others.
void race(const setting& given, std::size_t jobs, std::vector<contender> field) {
  for (int round = 0; round < given.size.rounds; ++round) {
    for (contender& each : field) {
      const database home(given.server);
      each.fill(home, jobs);
      home.tidy();
      each.rate.add(each.drain(home, jobs));
    }
  }
  for (const contender& each : field) {
    row(each.name + ", jobs/s", each.rate.text());
    if (&each != &field.front()) {
      row("Ratio of millrace to it", ratio(field.front().rate, each.rate));
    }
  }
}

}  // namespace

void measure_window(const setting& given) {
  std::vector field{millrace_holding(narrow_window), bare_loop(narrow_window)};
  if (given.with_peers) {
    field.insert(field.end(), {graphile_worker(2, narrow_window), pg_boss(narrow_window)});
  }
  race(given, given.size.narrow_jobs, field);
}

void measure_best(const setting& given) {
  std::vector field{millrace_holding(wide_window), bare_loop(wide_window)};
  if (given.with_peers) {
    field.insert(field.end(), {graphile_worker(24, 500), pg_boss(wide_window)});
  }
  race(given, given.size.wide_jobs, field);
}

}  // namespace millrace::bench
