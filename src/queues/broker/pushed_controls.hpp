#pragma once

#include <algorithm>
#include <atomic>
#include <span>
#include <string>

#include <millrace/queue.hpp>

#include "queues/broker/endpoint.hpp"

namespace millrace::detail {

/// The priorities that a queue honours.
struct priority_range {
  int lowest = 0;
  int highest = 0;

  [[nodiscard]] int nearest(int priority) const { return std::clamp(priority, lowest, highest); }
};

/// Refuses a push whose priority the queue lacks.
///
/// A message that has an id came from a queue, and its priority from some other producer. Programs
/// that know nothing of priorities pass such messages on, so that is logged instead, once.
///
/// Thread safety: any thread may call any member.
class priority_check {
 public:
  /// `target` must outlive it.
  explicit priority_check(const endpoint& target) : target_(target) {}

  /// Throws unsupported_control. `limit` says why the range is what it is.
  void require(std::span<const message> batch, priority_range honoured, const std::string& limit);

 private:
  const endpoint& target_;
  std::atomic<bool> logged_ = false;  // It orders nothing else.
};

}  // namespace millrace::detail
