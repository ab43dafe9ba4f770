#pragma once

#include <chrono>
#include <cstddef>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "postgres/database.hpp"
#include "support/figures.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace millrace::bench {

/// A run of peers/NAME.js. peers/command.js describes the verbs.
class peer {
 public:
  /// `options` is JSON, which goes to the peer's worker.
  peer(const std::string& name, const std::string& verb, const database& home, std::size_t jobs,
       const std::string& options = "{}")
      : name_(name),
        process_({"node", test::source_path("bench/postgres/peers/" + name + ".js"), verb,
                  home.address(), std::to_string(jobs), options}) {}

  /// Returns once its worker has started.
  void await_ready() {
    const auto start = std::chrono::steady_clock::now();
    while (process_.output().empty()) {
      if (!process_.running() || seconds_since(start) > 60) {
        throw std::runtime_error(name_ + " did not start: " + process_.errors());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }

  /// Waits for its end, and returns the numbers that it printed.
  std::vector<double> finish() {
    // process::wait looks a thousand times a second, which would take CPU time from the peer.
    const auto start = std::chrono::steady_clock::now();
    while (process_.running() && seconds_since(start) < 600) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    if (process_.running() || process_.wait() != 0) {
      throw std::runtime_error(name_ + " failed: " + process_.errors());
    }
    std::vector<double> numbers;
    std::istringstream lines(process_.output());
    for (std::string line; std::getline(lines, line);) {
      if (line != "ready") {
        numbers.push_back(std::stod(line));
      }
    }
    return numbers;
  }

 private:
  const std::string name_;
  test::process process_;
};

}  // namespace millrace::bench
