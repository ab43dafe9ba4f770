#pragma once

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

namespace millrace::test::soak {

/// For a state that gives no signal. Throws `complaint` if it has not come in a minute.
inline void await(const std::string& complaint, const std::function<bool()>& condition,
                  std::chrono::milliseconds between_looks = std::chrono::milliseconds(20)) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(complaint);
    }
    std::this_thread::sleep_for(between_looks);
  }
}

}  // namespace millrace::test::soak
