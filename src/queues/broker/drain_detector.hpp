#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "queues/broker/client.hpp"

namespace millrace::detail {

/// Decides that a queue has nothing left. No look at a broker is a snapshot of all its queues, and
/// a message on its way between two of them is in neither. So it takes two empty looks in a row,
/// with nothing of ours known to be on its way.
///
/// Thread safety: one thread at a time.
class drain_detector {
 public:
  // Another worker may get these, so each is awaited only until `overdue`.
  void expect_retry(steady::time_point overdue) { retries_.add(1, overdue); }
  void expect_returns(std::size_t count, steady::time_point overdue) {
    returns_.add(count, overdue);
  }

  void arrived(const received_message& any) {
    looked_empty_ = false;
    if (any.redelivered != redelivery::none) {
      returns_.remove_one();
    } else if (any.source == queue_role::main &&
               (any.metadata.attempt > 1 || any.metadata.deferrals > 0)) {
      retries_.remove_one();
    }
  }

  [[nodiscard]] bool expecting(steady::time_point now) const {
    return retries_.awaited(now) || returns_.awaited(now);
  }

  /// Takes the result of a look, and returns whether the queue is drained.
  [[nodiscard]] bool look(bool empty) { return std::exchange(looked_empty_, empty) && empty; }

 private:
  struct expectation {
    std::size_t count = 0;
    steady::time_point overdue{};

    void add(std::size_t more, steady::time_point until) {
      count = (awaited(steady::now()) ? count : 0) + more;
      overdue = std::max(overdue, until);
    }
    void remove_one() { count -= count > 0 ? 1 : 0; }
    bool awaited(steady::time_point now) const { return count > 0 && now < overdue; }
  };

  expectation retries_;
  // What a lost connection held. The broker may not know yet that it is lost.
  expectation returns_;
  bool looked_empty_ = false;
};

}  // namespace millrace::detail
