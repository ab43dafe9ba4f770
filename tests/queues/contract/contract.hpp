#pragma once

#include <functional>
#include <memory>
#include <ostream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/queue.hpp>

#include "queues/rig/worker_process.hpp"

namespace millrace {

inline std::ostream& operator<<(std::ostream& out, const queue_counts& counts) {
  using testing::PrintToString;
  return out << "ready " << PrintToString(counts.ready) << ", in flight "
             << PrintToString(counts.in_flight) << ", delayed " << PrintToString(counts.delayed)
             << ", dead " << PrintToString(counts.dead);
}

namespace test {

/// What the contract needs to know of a kind of queue.
struct queue_kind {
  /// A queue that nobody has used.
  std::function<queue_site()> fresh_site;
  /// Called after each test, once all that it opened is closed.
  std::function<void()> clean_up = [] {};
  /// False if a kill can fall between storing a copy and removing its original. Both then run, and
  /// the repeat can't be traced to the kill that caused it.
  bool moves_in_one_step = true;
};

/// What every queue promises, alone and under a consumer. To put a queue through it, link
/// millrace_queue_contract and write, in this namespace:
///
///     INSTANTIATE_TEST_SUITE_P(name, queue_contract, testing::Values(queue_kind{...}));
///
/// It assumes nothing about where a message rejoins the queue, lets counts be unknown or lag, and
/// lets a delay run over.
///
/// A queue that can't be opened twice, or by another process, links millrace_local_contract
/// instead.
class queue_contract : public testing::TestWithParam<queue_kind> {
 protected:
  void TearDown() override {
    jobs.reset();
    GetParam().clean_up();
  }

  /// Whether the counts come to be as `wanted`, of those that both it and the queue give.
  testing::AssertionResult shows(const queue_counts& wanted);

  static constexpr queue_counts nothing{.ready = 0, .in_flight = 0, .delayed = 0, .dead = 0};

  const queue_site site = GetParam().fresh_site();
  std::unique_ptr<queue> jobs = site.open();
};

}  // namespace test
}  // namespace millrace
