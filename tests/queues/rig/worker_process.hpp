#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/rig/worker.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"

namespace millrace::test {

/// A queue, and the means to open it in this process and in a worker's.
struct queue_site {
  std::string address;
  queue_opener opener = open_queue;
  /// A program that gives `opener` to worker_main.
  std::string worker = build_path("bin/queue_worker");

  [[nodiscard]] std::unique_ptr<queue> open(const queue_options& options = {}) const {
    return opener(address, options);
  }
};

struct worker_settings {
  std::size_t threads = 1;
  std::size_t queue_capacity = 0;
  unsigned max_attempts = 1000;
  bool until_empty = false;
  std::chrono::milliseconds backoff{1000};
};

/// A run of worker_main, which lists the bodies that it understands.
class worker_process : public process {
 public:
  explicit worker_process(const std::string& address, const worker_settings& settings = {})
      : worker_process(queue_site{address}, settings) {}

  explicit worker_process(const queue_site& site, const worker_settings& settings = {})
      : process({site.worker, site.address, std::to_string(settings.threads),
                 std::to_string(settings.queue_capacity), std::to_string(settings.max_attempts),
                 settings.until_empty ? "1" : "0", std::to_string(settings.backoff.count())}) {}

  /// The rest of each line that it has printed that begins with `word`.
  [[nodiscard]] std::vector<std::string> said(const std::string& word) const {
    std::vector<std::string> found;
    std::istringstream lines(output());
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      if (line == word || line.starts_with(word + ' ')) {
        found.push_back(line.erase(0, word.size() + 1));
      }
    }
    return found;
  }

  void kill() {
    signal(SIGKILL);
    wait();
  }
};

/// Pushes "WORD FIRST" and the next numbers, `count` in all, and returns these bodies.
inline std::vector<std::string> push_numbered(queue& target, const std::string& word,
                                              std::size_t count, std::size_t first = 0) {
  std::vector<std::string> bodies;
  std::vector<message> batch;
  for (std::size_t i = first; i < first + count; ++i) {
    batch.push_back({.body = bodies.emplace_back(word + ' ' + std::to_string(i))});
  }
  target.push_all(batch);
  return bodies;
}

}  // namespace millrace::test
