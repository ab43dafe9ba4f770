// Pushes a second: singly from SQL, and in batches from C++.

#include <chrono>
#include <cstddef>
#include <future>
#include <string>
#include <vector>

#include "postgres/bare_table.hpp"
#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "postgres/measures.hpp"
#include "postgres/prepared_statement.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t connections = 4;
constexpr const char* sql_push = "SELECT millrace.push('jobs', '{}')";

double commit_rate(const database& home, const std::string& sql, std::chrono::milliseconds time) {
  home.tidy();
  std::vector<prepared_statement> statements;
  while (statements.size() < connections) {
    statements.emplace_back(home.address(), sql).run();  // The first run makes the plans.
  }
  const auto start = steady_clock::now();
  std::vector<std::future<double>> counts;
  counts.reserve(connections);
  for (prepared_statement& each : statements) {
    counts.push_back(std::async(std::launch::async, [&] {
      double commits = 0;
      for (; steady_clock::now() < start + time; ++commits) {
        each.run();
      }
      return commits;
    }));
  }
  double total = 0;
  for (auto& each : counts) {
    total += each.get();
  }
  return total / seconds_since(start);
}

double bare_inserts(const setting& given) {
  const database home(given.server);
  create_bare_table(home, 0);
  return commit_rate(home, bare_insert, given.size.pushing);
}

double pushes_alone(const setting& given) {
  const database home(given.server);
  const auto installed = open_queue(home.queue_address());
  return commit_rate(home, sql_push, given.size.pushing);
}

double pushes_beside_a_worker(const setting& given) {
  const database home(given.server);
  background_worker worker(home.queue_address(), narrow_window);
  const double rate = commit_rate(home, sql_push, given.size.pushing);
  worker.run_until([&] { return worker.done() > 0; });
  return rate;
}

double pushes_in_batches(const setting& given) {
  const database home(given.server);
  const auto jobs = open_queue(home.queue_address());
  home.tidy();
  const auto start = steady_clock::now();
  fill(*jobs, given.size.narrow_jobs, plain_job);
  return static_cast<double>(given.size.narrow_jobs) / seconds_since(start);
}

}  // namespace

void measure_pushes(const setting& given) {
  figures bare;
  figures alone;
  figures worked;
  figures batched;
  for (int round = 0; round < given.size.rounds; ++round) {
    bare.add(bare_inserts(given));
    alone.add(pushes_alone(given));
    worked.add(pushes_beside_a_worker(given));
    batched.add(pushes_in_batches(given));
  }
  row("A bare INSERT from " + std::to_string(connections) + " connections, commits/s", bare.text());
  row("millrace.push with no worker, commits/s", alone.text());
  row("Ratio to the INSERT", ratio(alone, bare));
  row("millrace.push with a worker running, commits/s", worked.text());
  row("Ratio to the INSERT", ratio(worked, bare));
  row("push_all in batches of " + std::to_string(push_batch) + ", messages/s", batched.text());
}

}  // namespace millrace::bench
