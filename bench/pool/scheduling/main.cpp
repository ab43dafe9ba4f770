// Measures keys, rates and delays in interleaved trials, and prints Markdown tables.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sched.h>

#include <CLI/CLI.hpp>

#include "support/figures.hpp"
#include "support/process.hpp"

namespace millrace::bench {
namespace {

enum class machine { one_core, all_cores };

std::vector<double> run(const std::string& trial, const std::vector<int>& numbers = {},
                        machine where = machine::all_cores) {
  std::vector<std::string> command{MILLRACE_TRIAL, trial};
  for (const int number : numbers) {
    command.push_back(std::to_string(number));
  }
  if (where == machine::one_core) {
    command.insert(command.begin(), {"taskset", "--cpu-list", std::to_string(sched_getcpu())});
  }
  test::process child(command);
  if (child.join() != 0) {
    throw std::runtime_error(trial + " failed: " + child.errors());
  }
  std::vector<double> printed;
  std::istringstream output(child.output());
  for (double figure = 0; output >> figure;) {
    printed.push_back(figure);
  }
  return printed;
}

struct row {
  std::string label;
  /// One figure for each column. Ratios are taken here, between trials that ran back to back.
  std::function<std::vector<double>()> measure;
};

struct table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<row> rows{};
  int thrift = 1;  // Divides the repeats, for long trials that vary little.
};

table cost_of_keys() {
  table result{"Tiny tasks over 1,000 keys, 1x2/1024, million a second",
               {"Keys", "Plain post", "Asio strands", "Share of plain post", "Lead over strands"}};
  for (const machine where : {machine::one_core, machine::all_cores}) {
    result.rows.push_back({where == machine::one_core ? "one core" : "all cores", [where] {
                             const double keyed = run("keyed", {}, where).at(0);
                             const double plain = run("plain", {}, where).at(0);
                             const double strands = run("strands", {}, where).at(0);
                             return std::vector{keyed, plain, strands, keyed / plain,
                                                keyed / strands};
                           }});
  }
  return result;
}

table beside_a_full_key() {
  const auto compare = [](const char* trial, int threads, machine where) {
    return [=] {
      const double alone = run(trial, {threads, 0}, where).at(0);
      const double beside = run(trial, {threads, 1}, where).at(0);
      return std::vector{alone, beside, beside / alone};
    };
  };
  return {
      "Other keys beside a full one, thousand tasks a second",
      {"Alone", "Beside it", "Share"},
      {{"tasks that sleep 1 ms, 32 workers", compare("sleeping-beside", 32, machine::all_cores)},
       {"tiny tasks, 4 workers, one core", compare("tiny-beside", 4, machine::one_core)},
       {"tiny tasks, 4 workers, all cores", compare("tiny-beside", 4, machine::all_cores)}}};
}

table memory_of_keys() {
  table result{.title = "Peak memory for distinct keys, MiB",
               .columns = {"A million", "Ten million", "Ratio"},
               .thrift = 3};
  for (const int rate : {0, 100}) {
    for (const std::string kind : {"integers", "strings"}) {
      result.rows.push_back({kind + (rate == 0 ? "" : ", each at 100 starts a second"), [=] {
                               const double few = run(kind, {1'000'000, rate}).at(0);
                               const double many = run(kind, {10'000'000, rate}).at(0);
                               return std::vector{few, many, many / few};
                             }});
    }
  }
  return result;
}

table rates() {
  const auto at = [](int rate, int burst) { return [=] { return run("rate", {rate, burst}); }; };
  return {"Rates",
          {"Achieved, %", "Worst excess, tasks"},
          {{"10 a second, burst 1", at(10, 1)},
           {"1,000 a second, burst 10", at(1000, 10)},
           {"100,000 a second, burst 1,000", at(100'000, 1000)}}};
}

table lateness() {
  return {"Lateness of delayed tasks, µs",
          {"p50", "Asio's p50", "Ratio", "p99", "Asio's p99", "Ratio"},
          {{"100,000 over 2 s, 2 threads", [] {
              const std::vector<double> own = run("lateness");
              const std::vector<double> asio = run("asio-lateness");
              return std::vector{own.at(0), asio.at(0), own.at(0) / asio.at(0),
                                 own.at(1), asio.at(1), own.at(1) / asio.at(1)};
            }}}};
}

table wake_ups() {
  const auto count = [] { return std::vector{run("wake-ups").at(0), run("asio-wake-ups").at(0)}; };
  return {.title = "Wake-ups in a second while no delayed task is due",
          .columns = {"millrace", "Asio"},
          .rows = {{"100,000 pending, 2 threads", count}},
          .thrift = 3};
}

void print_row(const row& chosen, std::size_t width, int repeats) {
  std::vector<figures> columns(width);
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const std::vector<double> measured = chosen.measure();
    for (std::size_t column = 0; column < width; ++column) {
      columns[column].add(measured.at(column));
    }
  }
  std::cout << "| " << chosen.label;
  for (const figures& each : columns) {
    std::cout << " | " << (repeats == 1 ? rounded(each.median()) : each.text());
  }
  std::cout << " |\n" << std::flush;
}

void print_table(table chosen, const std::string& only, int repeats) {
  std::erase_if(chosen.rows, [&](const row& each) {
    return (chosen.title + each.label).find(only) == std::string::npos;
  });
  if (chosen.rows.empty()) {
    return;
  }
  std::string rule = "|---|";
  std::cout << "### " << chosen.title << "\n\n| |";
  for (const std::string& each : chosen.columns) {
    std::cout << ' ' << each << " |";
    rule += "---|";
  }
  std::cout << '\n' << rule << '\n';
  for (const row& each : chosen.rows) {
    print_row(each, chosen.columns.size(), std::max(repeats / chosen.thrift, 1));
  }
  std::cout << '\n';
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  using namespace millrace::bench;
  CLI::App app("Measures the pool's keys, rates and delays.");
  int repeats = 3;
  std::string only;
  app.add_option("--repeats", repeats,
                 "Runs of each trial; a third as many for memory and wake-ups")
      ->check(CLI::PositiveNumber)
      ->capture_default_str();
  app.add_option("--only", only, "Only the tables or rows whose names contain this");
  CLI11_PARSE(app, argc, argv);
  for (const table& each :
       {cost_of_keys(), beside_a_full_key(), memory_of_keys(), rates(), lateness(), wake_ups()}) {
    print_table(each, only, repeats);
  }
}
