#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include <millrace/queue.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// The lines that a queue has logged.
class captured_log {
 public:
  /// Options that log here.
  queue_options options() {
    return {.log = [this](std::string_view line) {
      const std::scoped_lock lock(mutex_);
      lines_.emplace_back(line);
    }};
  }

  std::vector<std::string> lines() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

  std::ptrdiff_t count(std::string_view words) const {
    return std::ranges::count_if(
        lines(), [&](const std::string& line) { return line.find(words) != std::string::npos; });
  }

  /// Waits until this many lines have the words.
  testing::AssertionResult says(std::string_view words, std::ptrdiff_t times = 1) const {
    return testing::AssertionResult(eventually([&] { return count(words) >= times; }))
           << "the log is " << testing::PrintToString(lines());
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

}  // namespace millrace::test
