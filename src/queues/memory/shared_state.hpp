#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>

#include <millrace/queue_admin.hpp>

#include "queues/memory/message_table.hpp"
#include "queues/memory/wake_list.hpp"

namespace millrace::detail::memory {

struct worker_record {
  wall_clock::time_point started{};
  std::map<message_id, std::uint64_t> receipts{};  ///< Of what it holds.
  std::set<message_id> newly_cancelled{};          ///< Those of them that it has yet to hear of.
  bool recalled = false;
};

/// What a queue, its admin and its subscriptions share.
struct shared_state {
  /// Locks, and brings the messages up to the present: there is no thread to end delays.
  [[nodiscard]] std::unique_lock<std::mutex> lock() {
    std::unique_lock held(mutex);
    messages.release_due();
    return held;
  }

  wake_list wakes;

  std::mutex mutex;  // Guards the rest.
  message_table messages;
  std::map<worker_id, worker_record> workers;
  worker_id last_worker = 0;
  bool paused = false;
  queue_limits limits;
  steady_clock::time_point rate_earned_at;  ///< When the starts booked under the rate are earned.
};

}  // namespace millrace::detail::memory
