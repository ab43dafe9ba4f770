#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace millrace::test::soak {

/// The promises that were broken, each with how often and the first case.
class findings {
 public:
  void require(bool holds, const char* complaint, const std::string& example) {
    if (!holds) {
      ++broken_.try_emplace(complaint, cases{.first = example}).first->second.count;
    }
  }

  void require(bool holds, const char* complaint, std::int64_t number) {
    require(holds, complaint, "message " + std::to_string(number));
  }

  /// Empty if none was.
  [[nodiscard]] std::string text() const {
    std::string lines;
    for (const auto& [complaint, found] : broken_) {
      lines += "\n  " + complaint + ": " + std::to_string(found.count) + ", first " + found.first;
    }
    return lines;
  }

 private:
  struct cases {
    std::string first;
    std::size_t count = 0;
  };

  std::map<std::string, cases> broken_;
};

}  // namespace millrace::test::soak
