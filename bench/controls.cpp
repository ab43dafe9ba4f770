// Keys, delays and shared limits on the embedded queue.
//
//     bench_controls [--small] [keys|backlog|rate|kills]...        all four by default
//
// --small only shows that the parts run. The queue files go in the current directory, which must be
// on the disk to be measured.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/rig/keyed_storm.hpp"
#include "queues/rig/worker_process.hpp"
#include "support/figures.hpp"
#include "support/parts.hpp"
#include "support/scratch_directory.hpp"
#include "support/storm_report.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using test::scratch_directory;
using test::worker_process;

struct sizes {
  int rounds = 5;
  std::size_t measured = 50'000;
  std::size_t backlog = 1'000'000;
  std::size_t rate_seconds = 10;
  int kills = 1000;
};

constexpr sizes small{
    .rounds = 1, .measured = 5000, .backlog = 10'000, .rate_seconds = 2, .kills = 20};

constexpr std::size_t many_keys = 1000;

enum class keying { none, in_turn, at_random };

void fill(queue& jobs, std::size_t count, const std::function<message(std::size_t)>& make) {
  std::vector<message> batch;
  for (std::size_t i = 0; i < count; ++i) {
    batch.push_back(make(i));
    if (batch.size() == 10'000 || i + 1 == count) {
      jobs.push_all(batch);
      batch.clear();
    }
  }
}

std::vector<nanoseconds> stamps_of(const worker_process& worker) {
  std::vector<nanoseconds> times;
  for (const std::string& each : worker.said("at")) {
    times.emplace_back(std::stoll(each));
  }
  return times;
}

/// Starts a second, from the first of `times` to the last, between which there were `starts`.
double rate_of(std::size_t starts, const std::vector<nanoseconds>& times) {
  const auto [first, last] = std::ranges::minmax(times);
  return static_cast<double>(starts - 1) / std::chrono::duration<double>(last - first).count();
}

void await_success(worker_process& worker) {
  if (worker.wait(10min) != 0) {
    throw std::runtime_error("a worker failed: " + worker.errors());
  }
}

/// A queue file, and how a worker with 256 places does on no-op messages in it.
struct trial {
  trial(const scratch_directory& home, const std::string& name)
      : file(home / name), jobs(open_queue(file)) {}

  /// Pushes `count` messages and times them from first to last.
  void measure(std::size_t count, keying keys) {
    std::minstd_rand random(std::random_device{}());
    fill(*jobs, count, [&](std::size_t i) {
      const std::size_t customer = (keys == keying::at_random ? random() : i) % many_keys;
      return message{.body = (i == 0 || i + 1 == count ? "stamp " : "quiet ") + std::to_string(i),
                     .key = keys == keying::none ? "" : "customer " + std::to_string(customer)};
    });
    worker_process worker(file, {.threads = 2, .queue_capacity = 254});
    const auto start = std::chrono::steady_clock::now();
    while (stamps_of(worker).size() < 2) {
      if (!worker.running() || seconds_since(start) > 600) {
        throw std::runtime_error("a worker did not reach the last message: " + worker.errors());
      }
      std::this_thread::sleep_for(20ms);
    }
    worker.signal(SIGTERM);
    await_success(worker);
    rate.add(rate_of(count, stamps_of(worker)));
    memory.add(std::stod(worker.said("peak").at(0)) / 1024);
  }

  const std::string file;
  const std::unique_ptr<queue> jobs;
  figures rate;
  figures memory;
};

void keys(const sizes& size) {
  const scratch_directory home(".");
  trial plain(home, "plain.db");
  trial keyed(home, "keyed.db");
  trial scattered(home, "scattered.db");
  for (int round = 0; round < size.rounds; ++round) {
    plain.measure(2 * size.measured, keying::none);
    keyed.measure(2 * size.measured, keying::in_turn);
    scattered.measure(2 * size.measured, keying::at_random);
  }
  row("No controls, messages/s", plain.rate.text());
  row("Over 1000 keys in turn, messages/s", keyed.rate.text());
  row("Ratio (target: 0.5)", ratio(keyed.rate, plain.rate));
  row("Over 1000 keys at random, messages/s", scattered.rate.text());
  row("Ratio (target: 0.5)", ratio(scattered.rate, plain.rate));
}

void backlog(const sizes& size) {
  const scratch_directory home(".");
  trial alone(home, "alone.db");
  trial held(home, "held.db");
  trial busy(home, "busy.db");
  trial delayed(home, "delayed.db");
  const auto behind_one_key = [](std::size_t) { return message{.body = "quiet", .key = "one"}; };
  fill(*held.jobs, size.backlog, behind_one_key);
  fill(*busy.jobs, size.backlog, behind_one_key);
  fill(*delayed.jobs, size.backlog,
       [](std::size_t) { return message{.body = "quiet", .delay = 24h}; });
  const auto holder = held.jobs->subscribe(1, [] {});
  if (holder->exchange({}, 1).empty()) {
    throw std::runtime_error("the head of the key could not be held");
  }

  for (int round = 0; round < size.rounds; ++round) {
    for (trial* each : {&alone, &held, &busy, &delayed}) {
      each->measure(size.measured, keying::in_turn);
    }
  }
  row("1000 keys alone, messages/s", alone.rate.text());
  row("Worker's peak MiB", alone.memory.text());
  const auto report = [&](const trial& beside, const std::string& what) {
    row("Beside " + std::to_string(size.backlog) + ' ' + what + ", messages/s", beside.rate.text());
    row("Ratio (target: 0.8)", ratio(beside.rate, alone.rate));
    row("Worker's peak MiB (target: flat)", beside.memory.text());
  };
  report(held, "behind a key that is held");
  report(busy, "behind a key that is being worked");
  report(delayed, "delayed");
}

/// When each of `count` handlers started, in order, in four workers that share a rate.
std::vector<nanoseconds> starts_under(std::size_t per_second, std::size_t count) {
  const scratch_directory home(".");
  const auto jobs = open_queue(home / "jobs.db");
  jobs->admin().limit({.rate = {.starts = per_second}});
  test::push_numbered(*jobs, "stamp", count);
  std::deque<worker_process> workers;
  while (workers.size() < 4) {
    workers.emplace_back(
        home / "jobs.db",
        test::worker_settings{.threads = 8, .queue_capacity = 56, .until_empty = true});
  }
  std::vector<nanoseconds> times;
  for (worker_process& each : workers) {
    await_success(each);
    std::ranges::copy(stamps_of(each), std::back_inserter(times));
  }
  std::ranges::sort(times);
  return times;
}

void rate(const sizes& size) {
  for (const std::size_t per_second : {50U, 1000U}) {
    const std::vector<nanoseconds> times = starts_under(per_second, per_second * size.rate_seconds);
    std::ptrdiff_t most = 0;
    for (auto first = times.begin(); first != times.end(); ++first) {
      most = std::max(most, std::lower_bound(first, times.end(), *first + 1s) - first);
    }
    row("Most starts in any second, of four workers that share " + std::to_string(per_second) +
            "/s (target: no more)",
        std::to_string(most));
    row("Share of the rate reached (target: 0.95)",
        rounded(rate_of(times.size(), times) / static_cast<double>(per_second)));
  }
}

void kills(const sizes& size) {
  const scratch_directory home(".");
  test::keyed_storm storm({home / "jobs.db"}, std::random_device{}());
  const test::trace_damage damage = storm.run(size.kills);
  using std::to_string;
  row(to_string(size.kills) + " kills over four workers: messages pushed",
      to_string(storm.pushed()));
  report_damage(damage);
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  using namespace millrace::bench;
  std::vector<std::string> chosen(argv + 1, argv + argc);
  const sizes size = std::erase(chosen, "--small") > 0 ? small : sizes();
  return run_parts({{"keys", [&] { keys(size); }},
                    {"backlog", [&] { backlog(size); }},
                    {"rate", [&] { rate(size); }},
                    {"kills", [&] { kills(size); }}},
                   chosen);
}
