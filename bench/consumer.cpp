// The consumer on the embedded queue.
//
//     bench_consumer [rate|backlog|sharing|kills|waking]...        all five by default
//
// The queue files go in the current directory, which must be on the disk to be measured.

#include <chrono>
#include <ctime>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <millrace/consumer.hpp>

#include "queues/rig/kill_storm.hpp"
#include "queues/rig/worker_process.hpp"
#include "queues/sqlite/database.hpp"
#include "support/figures.hpp"
#include "support/parts.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using test::scratch_directory;

constexpr int rounds = 5;
constexpr test::worker_settings wide{.threads = 2, .queue_capacity = 254, .until_empty = true};

void fill(const std::string& file, std::size_t count) {
  constexpr std::size_t batch = 10'000;
  const auto jobs = open_queue(file);
  for (std::size_t first = 0; first < count; first += batch) {
    test::push_numbered(*jobs, "quiet", batch, first);
  }
}

/// The usual job table: one commit to claim a job and another to acknowledge it.
double commit_per_step_rate(const std::string& file) {
  constexpr int count = 1000;
  detail::sqlite::database db(file, true);
  db.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
      "CREATE TABLE jobs (id INTEGER PRIMARY KEY, claimed INTEGER, body BLOB)");
  db.run(
      "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?)"
      " INSERT INTO jobs SELECT i, 0, 'quiet ' || i FROM n",
      count);
  const auto start = steady_clock::now();
  for (int i = 0; i < count; ++i) {
    const std::int64_t id = db.number("SELECT id, body FROM jobs WHERE NOT claimed LIMIT 1");
    db.run("UPDATE jobs SET claimed = 1 WHERE id = ?", id);
    db.run("DELETE FROM jobs WHERE id = ?", id);
  }
  return count / seconds_since(start);
}

double consumer_rate(const std::string& file, std::size_t count, std::size_t byte_budget) {
  fill(file, count);
  const auto jobs = open_queue(file);
  thread_pool pool({.max_threads = wide.threads,
                    .queue_capacity = wide.queue_capacity,
                    .byte_budget = byte_budget});
  consumer worker(pool, *jobs, [](const message&) {}, {.until_empty = true});
  const auto start = steady_clock::now();
  const auto done = static_cast<double>(worker.run().done);
  return done / seconds_since(start);
}

void rate() {
  figures loop;
  figures ours;
  figures budgeted;
  for (int round = 0; round < rounds; ++round) {
    const scratch_directory home(".");
    loop.add(commit_per_step_rate(home / "loop.db"));
    ours.add(consumer_rate(home / "jobs.db", 100'000, unbounded));
    budgeted.add(consumer_rate(home / "budgeted.db", 100'000, std::size_t{64} << 20U));
  }
  row("Commit-per-step SQLite loop, messages/s", loop.text());
  row("No-op handler, 256 places, messages/s", ours.text());
  row("Ratio (target: 50)", ratio(ours, loop));
  row("The same under a byte budget, messages/s", budgeted.text());
}

void backlog() {
  struct trial {
    std::size_t waiting;
    figures rate{};
    figures memory{};
  };
  trial trials[] = {{100'000}, {1'000'000}};
  for (int round = 0; round < rounds; ++round) {
    for (trial& each : trials) {
      const scratch_directory home(".");
      fill(home / "jobs.db", each.waiting);
      const auto start = steady_clock::now();
      test::worker_process worker(home / "jobs.db", wide);
      worker.wait(10min);
      each.rate.add(static_cast<double>(each.waiting) / seconds_since(start));
      each.memory.add(std::stod(worker.said("peak").at(0)) / 1024);
    }
  }
  for (const trial& each : trials) {
    row(std::to_string(each.waiting) + " waiting, messages/s", each.rate.text());
    row(std::to_string(each.waiting) + " waiting, worker's peak MiB", each.memory.text());
  }
  row("Ratio of rates (target: within 20%)", ratio(trials[1].rate, trials[0].rate));
  row("Ratio of memory (target: within 20%)", ratio(trials[1].memory, trials[0].memory));
}

/// Jobs of 2 ms a second in `file`, while four threads push to `flooded` as fast as they can.
double rate_beside_pushes(const std::string& file, const std::string& flooded) {
  fill(file, 10'000);
  const auto jobs = open_queue(file);
  thread_pool pool({.max_threads = 8, .queue_capacity = 0});
  consumer worker(pool, *jobs, [](const message&) { std::this_thread::sleep_for(2ms); });
  const std::jthread running([&](const std::stop_token& stop) { worker.run(stop); });
  std::vector<std::jthread> pushers(4);
  for (std::jthread& each : pushers) {
    each = std::jthread([&](const std::stop_token& stop) {
      for (const auto target = open_queue(flooded); !stop.stop_requested();) {
        test::push_numbered(*target, "quiet", 8192);
      }
    });
  }
  const auto start = steady_clock::now();
  const std::uint64_t before = worker.stats().done;
  std::this_thread::sleep_for(2s);
  return static_cast<double>(worker.stats().done - before) / seconds_since(start);
}

void sharing() {
  figures apart;
  figures together;
  for (int round = 0; round < rounds; ++round) {
    const scratch_directory home(".");
    apart.add(rate_beside_pushes(home / "apart.db", home / "other.db"));
    together.add(rate_beside_pushes(home / "together.db", home / "together.db"));
  }
  row("2 ms jobs beside bulk pushes to another file, messages/s", apart.text());
  row("The same, with the pushes to their own file", together.text());
  row("Ratio (target: 0.5)", ratio(together, apart));
}

void kills() {
  const scratch_directory home(".");
  const test::storm_damage damage =
      test::kill_storm({home / "jobs.db"}, 200, std::random_device{}());
  row("200 kills: messages pushed", std::to_string(damage.pushed));
  row("Jobs cut off, and repeats in all",
      std::to_string(damage.jobs_cut_off) + ", " + std::to_string(damage.repeats));
  row("Lost (target: 0)", std::to_string(damage.lost));
  row("Most repeats from one kill (target: at most " + std::to_string(damage.places) + ")",
      std::to_string(damage.worst_kill));
}

/// The milliseconds from now until `worker` has started `jobs` jobs in all.
double time_to_start(const test::worker_process& worker, std::size_t jobs) {
  const auto start = steady_clock::now();
  while (worker.said("start").size() < jobs) {
    if (seconds_since(start) > 30) {
      throw std::runtime_error("a worker did not start its job: " + worker.errors());
    }
    std::this_thread::sleep_for(200us);
  }
  return seconds_since(start) * 1000;
}

double idle_cpu_percent(queue& empty) {
  thread_pool pool({.max_threads = wide.threads, .queue_capacity = wide.queue_capacity});
  consumer worker(pool, empty, [](const message&) {});
  const std::jthread running([&](const std::stop_token& stop) { worker.run(stop); });
  std::this_thread::sleep_for(200ms);
  const auto start = steady_clock::now();
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(1s);
  return 100.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / seconds_since(start);
}

void waking() {
  std::mt19937 random(std::random_device{}());
  const auto pause = [&] { std::this_thread::sleep_for(1ms * (random() % 250)); };
  figures notice;
  figures takeover;
  figures idle;
  for (int round = 0; round < rounds; ++round) {
    const scratch_directory home(".");
    const auto jobs = open_queue(home / "jobs.db");
    idle.add(idle_cpu_percent(*jobs));

    jobs->push("hold");
    test::worker_process victim(home / "jobs.db");
    time_to_start(victim, 1);
    const test::worker_process heir(home / "jobs.db");
    std::size_t pushed = 0;
    jobs->push("the heir is up");
    time_to_start(heir, ++pushed);
    while (pushed < 10) {
      pause();
      jobs->push("job");
      notice.add(time_to_start(heir, ++pushed));
    }
    pause();
    victim.signal(SIGKILL);
    takeover.add(time_to_start(heir, pushed + 1));
  }
  row("Push to start in an idle process, ms (target: 100)", notice.text());
  row("Kill to restart in another worker, ms (target: 2000)", takeover.text());
  row("Idle worker, % of one CPU", idle.text());
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  using namespace millrace::bench;
  return run_parts({{"rate", rate},
                    {"backlog", backlog},
                    {"sharing", sharing},
                    {"kills", kills},
                    {"waking", waking}},
                   {argv + 1, argv + argc});
}
