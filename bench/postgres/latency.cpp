// The time from just before a push to the start of its handler, in a worker that was idle.
//
// Both queues are pushed to in the same way, by their SQL function. The body is the time on the
// steady clock, which processes share.

#include <chrono>
#include <cstddef>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "postgres/measures.hpp"
#include "postgres/peer.hpp"
#include "postgres/prepared_statement.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;

/// These first pushes pay for connections, plans and compilation, and are left out.
constexpr std::size_t warm_up = 30;

std::chrono::nanoseconds now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

// The gaps vary, so that the pushes can't fall into step with a worker's polling.
void push_times(const database& home, const std::string& sql, std::size_t count) {
  prepared_statement push(home.address(), sql);
  std::minstd_rand random(std::random_device{}());
  for (std::size_t i = 0; i < count; ++i) {
    std::this_thread::sleep_for(20ms + 1us * (random() % 10'000));
    push.run(std::to_string(now().count()).c_str());
  }
}

std::vector<double> millrace_waits(const database& home, std::size_t count) {
  std::mutex mutex;
  std::vector<double> waits;
  {
    background_worker worker(home.queue_address(), narrow_window, [&](const message& job) {
      const std::chrono::duration<double, std::milli> wait = now() - 1ns * std::stoll(job.body);
      const std::scoped_lock lock(mutex);
      waits.push_back(wait.count());
    });
    push_times(home, "SELECT millrace.push('jobs', $1::text)", count);
    worker.run_until([&] { return worker.done() >= count; });
  }
  return waits;
}

std::vector<double> graphile_worker_waits(const database& home, std::size_t count) {
  peer worker("graphile-worker", "wait", home, count, R"({"concurrentJobs": 2})");
  worker.await_ready();
  push_times(home, "SELECT id FROM graphile_worker.add_job('job', to_json($1::text))", count);
  return worker.finish();
}

struct latencies {
  void add_round(const std::vector<double>& waits) {
    figures round;
    for (std::size_t i = warm_up; i < waits.size(); ++i) {
      round.add(waits[i]);
      all.add(waits[i]);
    }
    medians.add(round.median());
  }

  void report(const std::string& name) const {
    row(name + ", from push to start, median ms", medians.text());
    row("99th percentile of all rounds, ms", rounded(all.quantile(0.99)));
  }

  figures medians;
  figures all;
};

}  // namespace

void measure_latency(const setting& given) {
  const std::size_t count = warm_up + given.size.timed_pushes;
  latencies ours;
  latencies theirs;
  for (int round = 0; round < given.size.rounds; ++round) {
    ours.add_round(millrace_waits(database(given.server), count));
    if (given.with_peers) {
      theirs.add_round(graphile_worker_waits(database(given.server), count));
    }
  }
  ours.report("millrace");
  if (given.with_peers) {
    theirs.report("graphile-worker");
    row("Ratio of millrace's median to its", ratio(ours.medians, theirs.medians));
  }
}

}  // namespace millrace::bench
