#include "simulator/workloads.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

namespace millrace::test {
namespace {

using enum service::overload;

void queue(workload& load, chance& draw) {
  load.way.thrashing = draw.happens(0.5) ? 0 : draw.between(0.1, 0.7);
}

void vary_widely(workload& load, chance& draw) {
  load.way.variation = draw.between(0.8, 1.5);
}

void contend(workload& load, chance& draw) {
  load.capacity = 4 * workload::most_threads;
  load.way.contention = draw.of_scale(0.01, 0.3);
}

void refuse(workload& load, chance& draw) {
  load.way.when_full = refuses;
  load.way.refusal = draw.of_scale(0.005, 0.5);
}

void say_busy(workload& load, chance& draw) {
  refuse(load, draw);
  load.way.when_full = says_busy;
}

void time_out(workload& load, chance& draw) {
  load.way.when_full = draw.happens(0.7) ? times_out : crawls;
  load.way.timeout = draw.of_scale(5, 50);
}

void have_long_calls(workload& load, chance& draw) {
  load.way.long_calls = draw.of_scale(0.003, 0.02);
}

void have_a_cache(workload& load, chance& draw) {
  load.way.cached = draw.between(0.5, 0.9);
}

void flake(workload& load, chance& draw) {
  load.way.flakes = draw.of_scale(0.01, 0.5);
  load.way.flake_time = draw.happens(0.5) ? 1 : 0.02;
}

void begin_to_flake(workload& load, chance& draw) {
  flake(load, draw);
  std::swap(load.way.flakes, load.later_flakes);
}

void be_full_in_any_way(workload& load, chance& draw) {
  const double kind = draw.between(0, 3);
  if (kind < 1) {
    refuse(load, draw);
  } else if (kind < 2) {
    time_out(load, draw);
  }
}

void lose_capacity(workload& load, chance& draw) {
  load.capacity = draw.count(12, 48);
  load.later_capacity = std::max(load.capacity / draw.count(2, 8), std::size_t{2});
}

void gain_capacity(workload& load, chance& draw) {
  lose_capacity(load, draw);
  std::swap(load.capacity, load.later_capacity);
}

void change_length(workload& load, chance& draw) {
  load.later_seconds = load.way.mean_seconds * draw.of_scale(1.5, 5);
  if (draw.happens(0.5)) {
    std::swap(load.later_seconds, load.way.mean_seconds);
  }
}

void swing(workload& load, chance& draw) {
  load.way.swing = draw.of_scale(1.2, 3);
  load.way.swing_every = draw.of_scale(50, 300);
}

void share(workload& load, chance& draw) {
  load.pools = draw.count(2, 5);
  load.capacity = draw.count(12, 48);
}

void mix(workload& load, chance& draw) {
  be_full_in_any_way(load, draw);
  for (const auto trait : {vary_widely, have_long_calls, flake}) {
    if (draw.happens(0.5)) {
      trait(load, draw);
    }
  }
}

template <auto... Traits>
void with(workload& load, chance& draw) {
  (Traits(load, draw), ...);
}

constexpr family all[] = {
    {"Queues", true, with<>},
    {"Slows with each caller", true, contend},
    {"Tasks change once in length", true, change_length},
    {"Tasks keep changing in length", false, swing},
    {"Tasks keep changing, and it slows with each caller", false, with<contend, swing>},
    {"Times vary widely", false, vary_widely},
    {"A rare call takes 50 times longer", false, have_long_calls},
    {"Most calls are cached", false, have_a_cache},
    {"Refuses at once", false, refuse},
    {"Answers `retry_after`", false, say_busy},
    {"Times out past a point", false, time_out},
    {"Fails at any load", false, flake},
    {"Begins to fail at any load", false, begin_to_flake},
    {"Queues, and loses capacity", false, lose_capacity},
    {"Refuses, and loses capacity", false, with<refuse, lose_capacity>},
    {"Times out, and loses capacity", false, with<time_out, lose_capacity>},
    {"Gains capacity", false, with<be_full_in_any_way, gain_capacity>},
    {"Mixtures", false, mix},
    {"Queues, shared by 2 to 5 pools", false, share},
    {"Refuses, shared", false, with<refuse, share>},
    {"Times out, shared", false, with<time_out, share>},
};

}  // namespace

workload family::generate(std::uint64_t seed) const {
  for (const char letter : std::string_view(name)) {
    seed = (seed * 131) + static_cast<unsigned char>(letter);
  }
  chance draw(seed);
  workload load{.way = {.mean_seconds = draw.of_scale(0.015, 0.15),
                        .variation = draw.happens(0.3) ? 0 : draw.between(0, 0.5),
                        .seed = seed},
                .capacity = draw.count(2, 48),
                .first_threads = draw.happens(0.7) ? 2 : draw.count(4, 32)};
  queue(load, draw);
  shape(load, draw);
  return load;
}

std::span<const family> families() {
  return all;
}

}  // namespace millrace::test
