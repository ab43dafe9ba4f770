// Runs every contender on every cell, interleaved, and prints the tables of docs/benchmarks.md.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iostream>
#include <list>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "pool/crossing.hpp"
#include "support/figures.hpp"
#include "support/process.hpp"

namespace millrace::bench {
namespace {

enum class machine { one_core, all_cores, beside_busy_processes };
enum class better { more, less };

struct cell {
  std::string label;
  machine where;
  std::string workload;
  std::vector<int> numbers;  // Producers, workers, capacity, amount.
};

struct table {
  std::string title;
  better direction;
  std::vector<std::string> rivals;
  std::vector<cell> cells;
  bool shows_lead = true;
  bool shows_crossing = false;
  int effort = 1;  // Multiplies the repeats, for a difference that is small beside the noise.
};

std::string program_of(const std::string& contender) {
  return MILLRACE_CONTENDERS "/" + contender;
}

double run(const std::string& contender, const cell& chosen) {
  std::vector<std::string> command{program_of(contender), chosen.workload};
  for (const int number : chosen.numbers) {
    command.push_back(std::to_string(number));
  }
  if (chosen.where == machine::one_core) {
    command.insert(command.begin(), {"taskset", "--cpu-list", std::to_string(sched_getcpu())});
  }
  std::list<test::process> busy;
  while (chosen.where == machine::beside_busy_processes && busy.size() < 2) {
    busy.emplace_back(std::vector<std::string>{"sh", "-c", "while :; do :; done"});
  }
  test::process child(command);
  if (child.join() != 0) {
    throw std::runtime_error(contender + " failed: " + child.errors());
  }
  return std::stod(child.output());
}

// Measured once, so that every contender gets the very same task.
int steps_lasting(int microseconds) {
  return static_cast<int>(
      run("millrace", {"", machine::all_cores, "steps", {0, 0, 0, microseconds}}));
}

std::vector<table> all_tables() {
  const std::vector<std::string> native{"asio", "tbb", "moodycamel", "mutex", "folly"};
  std::vector<std::string> with_java = native;
  with_java.emplace_back("java");

  table tiny{"Tiny tasks, million a second", better::more, with_java, {}};
  table computing{"Tasks that compute, million a second", better::more, native, {}};
  table timings{"The cost of timing tasks, million a second", better::more, {"untimed"}, {}};
  timings.effort = 9;
  tiny.shows_crossing = true;
  const auto name = [](int producers, int workers, int capacity) {
    return std::to_string(producers) + "x" + std::to_string(workers) + "/" +
           std::to_string(capacity);
  };
  for (const machine where : {machine::one_core, machine::all_cores}) {
    const bool pinned = where == machine::one_core;
    const std::string cores = pinned ? "one core, " : "all cores, ";
    for (const auto& [producers, workers] : {std::pair{1, 2}, std::pair{4, 4}}) {
      for (const int capacity : {1024, 16}) {
        for (const int bytes : {32, 8}) {
          tiny.cells.push_back(
              {cores + name(producers, workers, capacity) + ", " + std::to_string(bytes) + " B",
               where,
               "tiny",
               {producers, workers, capacity, bytes}});
        }
      }
      const std::string label = cores + name(producers, workers, 1024);
      for (const int length : {2, 20}) {
        computing.cells.push_back({label + ", " + std::to_string(length) + " µs",
                                   where,
                                   "computing",
                                   {producers, workers, 1024, steps_lasting(length)}});
      }
      if (pinned) {
        timings.cells.push_back(
            {label + ", 32 B, new pool", where, "tiny", {producers, workers, 1024, 32}});
        timings.cells.push_back(
            {label + ", 32 B, warm pool", where, "warm", {producers, workers, 1024, 10'000}});
      }
    }
  }

  const machine quiet = machine::all_cores;
  return {
      tiny,
      computing,
      timings,
      {"Submit then get, µs",
       better::less,
       with_java,
       {{"median, quiet machine", quiet, "round-trip", {1, 2, 1024, 50}},
        {"p99, beside two busy processes",
         machine::beside_busy_processes,
         "round-trip",
         {1, 2, 1024, 99}}}},
      {"CPU for each task, µs",
       better::less,
       native,
       {{"one task every 2 ms", quiet, "trickle", {1, 4, 1024, 0}}}},
      {"Resources",
       better::less,
       native,
       {{"utilisation, 3 ms sleeping tasks, 1x10/10, %", quiet, "utilisation", {1, 10, 10, 0}},
        {"peak MiB, a million tasks of 1 KiB", quiet, "memory", {1, 2, 1024, 1'000'000}},
        {"peak MiB, ten million", quiet, "memory", {1, 2, 1024, 10'000'000}},
        {"allocations in a million posts of 48 B", quiet, "allocations", {1, 2, 1024, 0}},
        {"wake-ups of 32 workers in an idle second", quiet, "idle", {1, 32, 1024, 0}}},
       false},
  };
}

void print_row(const table& within, const cell& chosen, int repeats) {
  std::vector<std::string> contenders = within.rivals;
  contenders.insert(contenders.begin(), "millrace");
  std::map<std::string, figures> results;
  figures crossings;
  // The peers' memory is as flat as ours, and ten million tasks take some of them minutes.
  const std::size_t entrants = chosen.numbers.back() > 1'000'000 ? 1 : contenders.size();
  for (int repeat = 0; repeat < repeats * within.effort; ++repeat) {
    for (std::size_t i = 0; i < entrants; ++i) {
      results[contenders[i]].add(run(contenders[i], chosen));
    }
    if (within.shows_crossing && chosen.where == machine::all_cores) {
      crossings.add(crossing_time());
    }
  }

  std::cout << "| " << chosen.label;
  for (const std::string& each : contenders) {
    std::cout << " | " << (results[each].empty() ? "" : results[each].text());
  }
  if (within.shows_crossing) {
    std::cout << " | " << (crossings.empty() ? "" : crossings.text());
  }
  if (within.shows_lead) {
    figures leads;
    figures native_leads;
    for (const std::string& each : within.rivals) {
      const double ratio = results["millrace"].median() / results[each].median();
      const double over_this = within.direction == better::more ? ratio : 1 / ratio;
      leads.add(over_this);
      if (each != "java") {
        native_leads.add(over_this);
      }
    }
    const double lead = leads.quantile(0);
    std::cout << " | **" << rounded(lead) << "x**";
    if (native_leads.quantile(0) > lead) {
      std::cout << " (C++: " << rounded(native_leads.quantile(0)) << "x)";
    }
  }
  std::cout << " |\n" << std::flush;
}

// The pool's other paths, each against plain post in the same run.
void print_paths(const std::string& only, int repeats) {
  const std::string title = "Other paths, million a second and share of plain post";
  if (title.find(only) == std::string::npos) {
    return;
  }
  std::cout << "### " << title << "\n\n| 1x2/1024 | one core | Share | all cores | Share |\n"
            << "|---|---|---|---|---|\n";
  for (const auto& [workload, label] :
       {std::pair{"permit", "`reserve`, then `post`"},
        {"weight", "A weight, under a budget"},
        {"submit", "`submit`, and `get` 1,024 tasks later"},
        {"submit-and-forget", "`submit`, and drop the future"},
        {"large", "A capture of 256 B"},
        {"priority", "The priority queue, with 8 priorities at random"}}) {
    std::cout << "| " << label;
    for (const machine where : {machine::one_core, machine::all_cores}) {
      figures rates;
      figures shares;
      for (int repeat = 0; repeat < repeats; ++repeat) {
        const double rate = run("millrace", {"", where, workload, {1, 2, 1024, 32}});
        rates.add(rate);
        shares.add(rate / run("millrace", {"", where, "tiny", {1, 2, 1024, 32}}));
      }
      std::cout << " | " << rates.text() << " | **" << rounded(shares.median()) << "**";
    }
    std::cout << " |\n" << std::flush;
  }
  std::cout << '\n';
}

void print_table(table chosen, const std::string& only, int repeats) {
  std::erase_if(chosen.rivals,
                [](const std::string& each) { return !std::filesystem::exists(program_of(each)); });
  std::erase_if(chosen.cells, [&](const cell& each) {
    return (chosen.title + each.label).find(only) == std::string::npos;
  });
  if (chosen.cells.empty()) {
    return;
  }
  std::string heading = "| | millrace |";
  for (const std::string& each : chosen.rivals) {
    heading += " " + each + " |";
  }
  heading += chosen.shows_crossing ? " Crossing, ns |" : "";
  heading += chosen.shows_lead ? " Lead |" : "";
  std::cout << "### " << chosen.title << "\n\n" << heading << "\n|";
  for (auto columns = std::ranges::count(heading, '|'); columns > 1; --columns) {
    std::cout << "---|";
  }
  std::cout << '\n';
  for (const cell& each : chosen.cells) {
    print_row(chosen, each, repeats);
  }
  std::cout << '\n';
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  CLI::App app("Measures the pool against its peers.");
  int repeats = 5;
  std::string only;
  app.add_option("--repeats", repeats, "Runs of each contender in each cell")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--only", only, "Only the tables or rows whose names contain this");
  CLI11_PARSE(app, argc, argv);
  for (const auto& each : millrace::bench::all_tables()) {
    millrace::bench::print_table(each, only, repeats);
  }
  millrace::bench::print_paths(only, repeats);
}
