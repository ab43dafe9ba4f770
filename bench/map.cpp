// for_each and map on elements that cost next to nothing, against a plain loop and oneTBB.
//
//     bench_map
//
// The three contenders of a row take turns, and each is given its best time.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <list>
#include <numeric>
#include <ranges>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <millrace/map.hpp>

#include "support/figures.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using number = std::uint32_t;

constexpr std::size_t many = 10'000'000;
constexpr std::size_t fewer = 1'000'000;
constexpr int rounds = 15;

constexpr auto scramble = [](number value) { return (value ^ (value >> 3)) + 1; };

void spin_for(std::chrono::microseconds time) {
  const auto end = std::chrono::steady_clock::now() + time;
  while (std::chrono::steady_clock::now() < end) {
  }
}

template <class Body>
void plain_loop(std::size_t count, Body body) {
  for (std::size_t index = 0; index < count; ++index) {
    body(index);
  }
}

template <class Body>
void tbb_loop(std::size_t count, Body body) {
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, count), [body](const auto& range) {
    for (std::size_t index = range.begin(), end = range.end(); index < end; ++index) {
      body(index);
    }
  });
}

struct contenders {
  std::function<void()> ours;
  std::function<void()> plain;
  std::function<void()> peer{};  ///< Empty where parallel_for does not apply.
};

void print_row(const std::string& name, std::size_t count, const contenders& row) {
  const auto time = [count](const std::function<void()>& run, figures& into) {
    std::this_thread::sleep_for(5ms);  // Until the threads of the one before have stopped spinning.
    const auto start = std::chrono::steady_clock::now();
    run();
    into.add(seconds_since(start) * 1e9 / static_cast<double>(count));
  };
  figures ours;
  figures plain;
  figures peer;
  for (int round = 0; round < rounds; ++round) {
    time(row.ours, ours);
    time(row.plain, plain);
    if (row.peer) {
      time(row.peer, peer);
    }
  }
  const double best = ours.quantile(0);
  const auto ratio = [best](const figures& other) {
    return other.empty() ? "" : rounded(best / other.quantile(0)) + "×";
  };
  std::cout << "| " << name << " | " << rounded(best) << " | " << ratio(peer) << " | "
            << ratio(plain) << " |\n"
            << std::flush;
}

template <class Body>
contenders by_index(std::size_t count, Body body, const std::function<void()>& ours) {
  return {.ours = ours,
          .plain = [=] { plain_loop(count, body); },
          .peer = [=] { tbb_loop(count, body); }};
}

void compare_for_each(thread_pool& pool) {
  std::vector<number> numbers(many, 1);
  number* const data = numbers.data();

  const auto change = [](number& value) { value = scramble(value); };
  const auto change_at = [=](std::size_t index) { change(data[index]); };
  print_row("`for_each`, a vector in place", many,
            by_index(many, change_at, [&] { for_each(pool, numbers, change); }));

  const auto compare_on_iota = [&](const std::string& name, std::size_t count, auto body) {
    const auto indices = std::views::iota(std::size_t{0}, count);
    print_row(name, count, by_index(count, body, [&] { for_each(pool, indices, body); }));
  };
  const auto fill = [=](std::size_t index) { data[index] = scramble(static_cast<number>(index)); };
  compare_on_iota("`for_each`, iota", many, fill);
  compare_on_iota("`for_each`, 100 µs each", 400, [](std::size_t) { spin_for(100us); });
  compare_on_iota("`for_each`, the last 400 of a million take 100 µs", fewer,
                  [=](std::size_t index) { index < fewer - 400 ? fill(index) : spin_for(100us); });

  std::list<number> list(fewer, 1);
  print_row("`for_each`, a list", fewer,
            {.ours = [&] { for_each(pool, list, change); },
             .plain = [&] { std::ranges::for_each(list, change); }});
}

void compare_map(thread_pool& pool) {
  std::vector<number> numbers(many);
  std::iota(numbers.begin(), numbers.end(), 0);
  std::vector<number> results(many);

  const auto convert = [from = numbers.data(), to = results.data()](std::size_t index) {
    to[index] = scramble(from[index]);
  };
  print_row("`map`, a vector into another", many, by_index(many, convert, [&] {
              std::ranges::copy(map(pool, numbers, scramble), results.begin());
            }));

  std::string text;
  for (std::size_t index = 0; index < fewer; ++index) {
    text += std::to_string(index) + '\n';
  }
  const auto parse = [&](auto apply) {
    std::istringstream lines(text);
    std::ranges::copy(apply(std::views::istream<number>(lines)), results.begin());
  };
  const auto on_pool = [&](auto input) { return map(pool, std::move(input), scramble); };
  print_row(
      "`map`, numbers from an istream", fewer,
      {.ours = [&] { parse(on_pool); }, .plain = [&] { parse(std::views::transform(scramble)); }});
}

}  // namespace
}  // namespace millrace::bench

int main() {
  const int threads = tbb::this_task_arena::max_concurrency();
  millrace::thread_pool pool(static_cast<std::size_t>(threads));
  std::cout << "| On " << threads
            << " threads | ns an element | Time against oneTBB | Against a plain loop |\n"
            << "|---|--:|--:|--:|\n";
  millrace::bench::compare_for_each(pool);
  millrace::bench::compare_map(pool);
}
