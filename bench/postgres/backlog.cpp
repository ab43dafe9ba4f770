// What a long backlog behind one key costs the other keys.

#include <array>
#include <chrono>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "postgres/measures.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

constexpr std::size_t window = 256;
constexpr const char* crowded_key = "one";

double rate_of_other_keys(const database& home, std::size_t count) {
  fill(*open_queue(home.queue_address()), count, keyed_job);
  home.tidy();
  return drain_rate(home.queue_address(), window, count,
                    [](const message& job) { return job.key != crowded_key; });
}

delivery take_one(subscription& holder) {
  const auto start = std::chrono::steady_clock::now();
  while (seconds_since(start) < 60) {
    if (std::vector<delivery> taken = holder.exchange({}, 1); !taken.empty()) {
      return taken.front();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  throw std::runtime_error("the head of the key could not be held");
}

double rate_beside_held_key(const database& home, std::size_t count) {
  const auto jobs = open_queue(home.queue_address());
  const auto holder = jobs->subscribe(1, [] {});
  const std::array finished{settlement{.receipt = take_one(*holder).receipt}};
  const double rate = rate_of_other_keys(home, count);
  if (!holder->take_notice().revoked.empty() || !holder->exchange(finished, 0).empty()) {
    throw std::runtime_error("the head of the key was not held throughout");
  }
  holder->close();
  return rate;
}

}  // namespace

void measure_backlog(const setting& given) {
  const sizes& size = given.size;
  const database empty(given.server, "empty");
  const database crowded(given.server, "crowded");
  fill(*open_queue(crowded.queue_address()), size.backlog,
       [](std::size_t) { return message{.body = "{}", .key = crowded_key}; });

  figures alone;
  figures held;
  figures busy;
  for (int round = 0; round < size.rounds; ++round) {
    alone.add(rate_of_other_keys(empty, size.beside_backlog));
    held.add(rate_beside_held_key(crowded, size.beside_backlog));
    busy.add(rate_of_other_keys(crowded, size.beside_backlog));
  }
  const std::string beside = "Beside " + std::to_string(size.backlog) + " behind a key that is ";
  row("1000 keys alone, window " + std::to_string(window) + ", messages/s", alone.text());
  row(beside + "held, messages/s", held.text());
  row("Ratio", ratio(held, alone));
  row(beside + "being worked, messages/s", busy.text());
  row("Ratio", ratio(busy, alone));
}

}  // namespace millrace::bench
