#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <thread>

#include <gtest/gtest.h>

namespace millrace::test {

/// The limit on every wait for something that must happen. Only a failing test waits this long.
inline constexpr std::chrono::seconds timeout{30};

/// A count that threads raise and wait on.
class tally {
 public:
  void add() {
    const std::scoped_lock lock(mutex_);
    ++count_;
    changed_.notify_all();
  }

  std::size_t count() const {
    const std::scoped_lock lock(mutex_);
    return count_;
  }

  [[nodiscard]] bool reaches(std::size_t wanted) const {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return count_ >= wanted; });
  }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::size_t count_ = 0;
};

/// Holds threads up until the test opens it. Declare it before the pool whose tasks use it.
class gate {
 public:
  void pass() {
    arrived_.add();
    EXPECT_TRUE(opened_.reaches(1)) << "the gate was never opened";
  }

  /// A task that passes through the gate.
  auto holder() {
    return [this] { pass(); };
  }

  [[nodiscard]] bool holds(std::size_t threads) const { return arrived_.reaches(threads); }
  void open() { opened_.add(); }

 private:
  tally arrived_;
  tally opened_;
};

/// Waits for a state that gives no signal, such as a figure in a pool's statistics.
template <class Condition>
[[nodiscard]] bool eventually(Condition holds, std::chrono::seconds limit = timeout) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

}  // namespace millrace::test
