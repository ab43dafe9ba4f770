#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <string>

#include "queues/postgres/connection.hpp"

namespace millrace::detail::postgres {

/// Hears of pushes on one session, while asking for as few notifications as will do. A push sends
/// one only while some worker holds the queue's wake lock. This takes it when the worker has run
/// out of messages, and drops it for a moment after each notification.
///
/// Thread safety: one thread.
class push_listener {
 public:
  using clock = std::chrono::steady_clock;

  push_listener(connection& link, const std::string& queue) : link_(link), queue_(queue) {}

  /// Every listener is woken by the same push, so the more there are, the longer they pause.
  void set_workers(std::int64_t count) {
    using std::chrono::milliseconds;
    pause_ = std::clamp(milliseconds(2 * count), milliseconds(4), milliseconds(50));
  }

  /// Waits until `deadline` or `alarm` at most, and calls `wake` if there may be a new message.
  template <class Wake>
  void wait(bool is_wanted, clock::time_point deadline, int alarm, const Wake& wake) {
    if (is_wanted && !has_lock_ && clock::now() >= resume_at_) {
      has_lock_ = link_
                      .run_prepared("SELECT pg_try_advisory_lock_shared(millrace.wake_lock($1))",
                                    {queue_})[0]
                      .flag();
      resume_at_ = clock::now() + pause_;
      wake();  // For what was pushed in the pause.
    }
    if (is_wanted && !has_lock_) {
      deadline = std::min(deadline, resume_at_);
    }
    if (link_.await_notification(deadline, alarm) && has_lock_) {
      wake();
      link_.run_prepared("SELECT pg_advisory_unlock_shared(millrace.wake_lock($1))", {queue_});
      has_lock_ = false;
      resume_at_ = clock::now() + pause_;
    }
  }

 private:
  connection& link_;
  const std::string& queue_;
  clock::duration pause_{};
  clock::time_point resume_at_;
  bool has_lock_ = false;
};

}  // namespace millrace::detail::postgres
