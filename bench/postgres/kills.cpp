// Killed workers and a crashing server.

#include <chrono>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>

#include <millrace/queue_admin.hpp>

#include "postgres/database.hpp"
#include "postgres/measures.hpp"
#include "queues/rig/keyed_storm.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/parts.hpp"
#include "support/storm_report.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::to_string;
using test::worker_process;

void await(worker_process& worker, const std::function<bool()>& condition) {
  const auto start = std::chrono::steady_clock::now();
  while (!condition()) {
    if (!worker.running() || seconds_since(start) > 60) {
      throw std::runtime_error("a worker did not get on: " + worker.errors());
    }
    std::this_thread::sleep_for(2ms);
  }
}

/// Seconds from the kill of a worker to the start of its message in another, which was idle.
double recovery_time(const database& home, std::chrono::milliseconds idle) {
  const auto jobs = open_queue(home.queue_address());
  jobs->push("hold");
  worker_process victim(home.queue_address());
  await(victim, [&] { return !victim.said("start").empty(); });
  worker_process heir(home.queue_address());
  await(heir, [&] { return jobs->admin().status().workers.size() == 2; });
  std::this_thread::sleep_for(idle);

  const auto killed = std::chrono::steady_clock::now();
  victim.kill();
  await(heir, [&] { return !heir.said("start").empty(); });
  return seconds_since(killed);
}

}  // namespace

void measure_recovery(const setting& given) {
  figures times;
  std::minstd_rand random(std::random_device{}());
  for (int i = 0; i < given.size.recoveries; ++i) {
    // The kills must fall at all points between two of the heir's looks for dead workers.
    times.add(recovery_time(database(given.server), 1ms * (random() % 1000)));
  }
  row("From kill -9 to the message's start in another worker, over " +
          to_string(given.size.recoveries) + " kills, s",
      times.text());
}

void measure_kills(const setting& given) {
  const database home(given.server);
  test::keyed_storm storm({home.queue_address()}, std::random_device{}());
  const int kills_per_crash = given.size.kills / given.size.crashes;
  int crashes = 0;
  const auto sometimes_crash = [&](int kills) {
    if (kills % kills_per_crash == kills_per_crash / 2) {
      storm.await_traffic();
      given.server.crash();
      given.server.start();
      ++crashes;
    }
  };
  // A killed worker keeps its share of the limit for a second or so. Quicker kills would leave
  // none.
  const test::trace_damage damage =
      storm.run(given.size.kills, {.mean_pause = 300ms, .after_kill = sometimes_crash});

  row(to_string(given.size.kills) + " kills over four workers, and " + to_string(crashes) +
          " crashes of the server: messages pushed",
      to_string(storm.pushed()));
  report_damage(damage);
}

}  // namespace millrace::bench
