#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "run/backlog.hpp"

namespace millrace::cli {

/// The jobs that failed for good, for the end of a run. It keeps the earliest, and counts the rest.
///
/// Thread safety: one thread at a time.
class failure_list {
 public:
  static constexpr std::size_t most_listed = 100;

  void add(job_number number, std::string line);

  [[nodiscard]] bool empty() const { return count_ == 0; }

  /// Logs them in the order of the input.
  void log() const;

 private:
  std::map<job_number, std::string> lines_;
  std::uint64_t count_ = 0;
};

}  // namespace millrace::cli
